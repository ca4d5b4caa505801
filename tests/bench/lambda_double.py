"""Lambda's Runtime API for one invocation, and AWS services that hold nothing."""

import asyncio
import json
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

from client import NO_AWS, Json
from documents import peak_megabytes
from harness.relay import serve
from harness.settings import HOST, REGION, local

_RUNTIME = "/2018-06-01/runtime/"
_NO_KEY = "<Error><Code>NoSuchKey</Code></Error>"
_NO_OBJECTS = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"


@dataclass
class Start:
    """One process, from its exec to the end of its first response."""

    event: Json
    seconds: float = 0
    megabytes: float = 0
    response: bytes = b""
    # The IAM prefix of each call's service, its operation and its input.
    calls: list[tuple[str, str, Json]] = field(default_factory=list)
    failure: str = ""


class LambdaDouble:
    async def __aenter__(self) -> "LambdaDouble":
        self._server = await serve(self._handle, 0)
        self._port: int = self._server.addresses[0][1]
        self.url = local(self._port)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._server.cleanup()

    async def start(self, command: Sequence[str], env: Mapping[str, str], event: Json) -> Start:
        self._start = Start(event)
        self._answered: asyncio.Future[float] = asyncio.Future()
        env = {
            **env,
            **NO_AWS,
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_LAMBDA_RUNTIME_API": f"{HOST}:{self._port}",
            "AWS_LAMBDA_FUNCTION_NAME": "bench",
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
        }
        started = time.perf_counter()
        with subprocess.Popen(
            command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            try:
                await asyncio.wait([self._answered], timeout=30)
                if self._answered.done():
                    self._start.seconds = self._answered.result() - started
                    self._start.megabytes = peak_megabytes(process.pid)
            finally:
                process.kill()
            if self._start.failure or not self._answered.done():
                why = f"{self._start.failure} {process.communicate()[1].decode()[-2000:]}"
                raise RuntimeError(f"{Path(command[-1]).name} did not handle its event: {why}")
        return self._start

    async def _handle(self, request: web.Request) -> web.Response:
        body = await request.read()
        if not request.path.startswith(_RUNTIME):
            return self._service(request, body)
        if request.method == "POST":
            self._answered.set_result(time.perf_counter())
            self._start.response = body
            if not request.path.endswith("/response"):
                self._start.failure = body.decode()
            # The process is ended here, so it asks for nothing while the next one is timed.
            await asyncio.sleep(1)
            return web.Response(status=202)
        headers = {
            "Lambda-Runtime-Aws-Request-Id": "1",
            "Lambda-Runtime-Deadline-Ms": str(int(time.time() + 900) * 1000),
            "Lambda-Runtime-Invoked-Function-Arn": f"arn:aws:lambda:{REGION}:0:function:bench",
        }
        return web.json_response(self._start.event, headers=headers)

    def _service(self, request: web.Request, body: bytes) -> web.Response:
        calls = self._start.calls
        if target := request.headers.get("X-Amz-Target"):
            # The signature's scope names the service.
            service = request.headers["Authorization"].split("/")[3]
            calls.append((service, target.partition(".")[2], json.loads(body)))
            answer = '{"SecretString": "{}"}' if service == "secretsmanager" else "{}"
            return web.Response(text=answer, content_type="application/x-amz-json-1.0")
        match request.method, request.path.strip("/").split("/"):
            case "DELETE", [*_, "@connections", id]:
                calls.append(("execute-api", "DeleteConnection", {"ConnectionId": id}))
                return web.Response(status=204)
            case "GET", [bucket] if "list-type" in request.query:
                calls.append(("s3", "ListObjectsV2", {"Bucket": bucket}))
                return web.Response(text=_NO_OBJECTS, content_type="application/xml")
            case "GET", [bucket, *key]:
                calls.append(("s3", "GetObject", {"Bucket": bucket, "Key": "/".join(key)}))
                return web.Response(status=404, text=_NO_KEY, content_type="application/xml")
            case "PUT", ["cloudformation"] if json.loads(body)["Status"] == "SUCCESS":
                return web.Response()
        self._start.failure = f"it sent {request.method} {request.path} {body[:500]!r}"
        return web.Response(status=400)
