"""Stands between the functions and the emulator, and records their invocations and AWS calls."""

import asyncio
import json
import time

import aiohttp
from aiohttp import web
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import EnvProvider
from multidict import CIMultiDict

from .package import PRELUDE
from .relay import forward, relayed, serve
from .settings import HOST, REGION, Ports, local
from .template import Json

# The SDK puts an application id in each request, which tells the processes apart. The streaming
# function keeps its Runtime API, because a relay here would buffer its responses.
_PRELUDE = """
export AWS_SDK_UA_APP_ID="$binary.$$" AWS_ENDPOINT_URL={url}
export CONSORT_SOCKET_ENDPOINT="{url}/${{CONSORT_SOCKET_ENDPOINT#http://*/}}"
if [ "$binary" != stream ]; then
  export AWS_LAMBDA_RUNTIME_API="{url}/_runtime/$binary.$$/${{AWS_LAMBDA_RUNTIME_API##*:}}"
fi
"""


def _asking_for_capacity(url: str, target: str, body: bytes) -> tuple[CIMultiDict[str], bytes]:
    """Only the table knows how large an updated item is.

    The new request is signed with the harness's keys, so it does not test the function's role.
    """
    body = json.dumps(json.loads(body) | {"ReturnConsumedCapacity": "TOTAL"}).encode()
    headers = {"X-Amz-Target": target, "Content-Type": "application/x-amz-json-1.0"}
    request = AWSRequest("POST", url, headers, body)
    SigV4Auth(EnvProvider().load(), "dynamodb", REGION).add_auth(request)
    return CIMultiDict(request.headers.items()), body


class Recorder:
    def __init__(self, ports: Ports, http: aiohttp.ClientSession) -> None:
        self._ports, self._http = ports, http
        self._records: dict[str, list[Json]] = {"invocations": [], "calls": []}
        self._running: dict[str, Json] = {}
        self._hold = 0.0

    async def start(self) -> web.AppRunner:
        PRELUDE.write_text(_PRELUDE.format(url=local(self._ports.recorder)))
        return await serve(self._handle, self._ports.recorder)

    async def _handle(self, request: web.Request) -> web.Response:
        match request.method, request.path.split("/", 4)[1:]:
            case "GET", ["_records"]:
                return web.json_response(self._records)
            case "POST", ["_records"]:
                # Starts afresh. Holding each call makes it plain which ones wait for others.
                self._hold = (await request.json())["holdSeconds"]
                self._records = {name: [] for name in self._records}
                return web.json_response({})
            case _, ["_runtime", process, port, path]:
                return await self._runtime(request, process, f"http://{HOST}:{port}/{path}")
        return await self._call(request)

    async def _runtime(self, request: web.Request, process: str, url: str) -> web.Response:
        sent = await request.read()
        if invocation := self._running.pop(process, None):
            invocation |= {"ended": time.monotonic(), "response": sent.decode()}
        try:
            status, headers, body = await forward(
                self._http, request.method, url, relayed(request.headers), sent
            )
        except aiohttp.ClientError:
            # The emulator has retired this process.
            return web.Response(status=502)
        if url.endswith("/next") and status == 200:
            invocation = {"process": process, "started": time.monotonic(), "event": body.decode()}
            self._running[process] = invocation
            self._records["invocations"].append(invocation)
        return web.Response(status=status, headers=headers, body=body)

    async def _call(self, request: web.Request) -> web.Response:
        started, sent, headers = time.monotonic(), await request.read(), relayed(request.headers)
        target, url = (
            headers.get("X-Amz-Target", ""),
            local(self._ports.emulator) + request.raw_path,
        )
        # A signature covers the host.
        headers["Host"] = request.host
        process = headers.get("X-Amz-User-Agent", "").rpartition("app/")[2]
        if target.startswith("DynamoDB"):
            headers, sent = _asking_for_capacity(url, target, sent)
        await asyncio.sleep(self._hold)
        status, headers, body = await forward(self._http, request.method, url, headers, sent)
        self._records["calls"].append(
            {
                "process": process,
                "started": started,
                "ended": time.monotonic(),
                "target": target,
                "method": request.method,
                "path": request.path,
                "request": sent.decode(errors="replace"),
                "status": status,
                "response": body.decode(errors="replace"),
            }
        )
        return web.Response(status=status, headers=headers, body=body)
