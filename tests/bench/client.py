"""A client of Consort's API for the benchmarks, and a local host to point it at."""

import argparse
import contextlib
import http.client
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

Json = Any
_BOUNDARY = "consort-benchmark-3f9c1e"
_UNLIMITED = dict.fromkeys(
    [
        "uploadsPerMinute",
        "messagesPerMinute",
        "userDailyTokens",
        "userDailyCostUsd",
        "dailyCostUsd",
    ],
    1_000_000_000,
)
# Keeps any AWS client from looking for real credentials.
NO_AWS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@dataclass
class Client:
    url: str
    token: str
    # The local host's process, where the benchmark started it.
    pid: int | None = None
    _local: threading.local = field(default_factory=threading.local)

    def send(self, method: str, path: str, body: bytes = b"", kind: str = "") -> bytes:
        # The host closes a connection that has been idle for 20 seconds.
        idle = time.monotonic() - getattr(self._local, "used", 0)
        self._local.used = time.monotonic()
        if not hasattr(self._local, "connection") or idle > 10:
            secure = self.url.startswith("https")
            connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
            self._local.connection = connect(urlsplit(self.url).netloc)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self._local.connection.request(
            method, path, body or None, headers | ({"Content-Type": kind} if kind else {})
        )
        response: http.client.HTTPResponse = self._local.connection.getresponse()
        content = response.read()
        if location := response.getheader("Location"):
            target = urlsplit(urljoin(self.url, location))
            signed = http.client.HTTPConnection(target.netloc)
            signed.request("GET", f"{target.path}?{target.query}")
            return signed.getresponse().read()
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {response.status} {content[:300]!r}")
        return content

    def call(self, method: str, path: str, body: Json = None) -> Json:
        encoded = b"" if body is None else json.dumps(body).encode()
        return json.loads(self.send(method, path, encoded, "application/json"))

    def user(self, name: str) -> "Client":
        """A client for the user of that name. This client must be an admin's."""
        self.call("PATCH", "/api/admin/config", {"limits": _UNLIMITED})
        key = self.call("POST", "/api/admin/keys", {"userId": name})["apiKey"]
        return Client(self.url, key, self.pid)

    def conversation(self) -> Json:
        return self.call("POST", "/api/conversations", {})["conversation"]

    def send_file(self, path: str, name: str, content: bytes) -> Json:
        head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="{name}"'
        body = b"".join([head.encode(), b"\r\n\r\n", content, f"\r\n--{_BOUNDARY}--\r\n".encode()])
        kind = f"multipart/form-data; boundary={_BOUNDARY}"
        return json.loads(self.send("POST", path, body, kind))

    def upload(self, name: str, content: bytes) -> Json:
        return self.send_file("/api/documents", name, content)["document"]

    def ingested(self, document: Json, pause: float = 0.1) -> Json:
        while not document["indexed"] and document["status"] != "failed":
            time.sleep(pause)
            document = self.call("GET", f"/api/documents/{document['id']}")["document"]
        return document

    def await_embeddings(self) -> str:
        """Gives what the host says of its embedding model, once that has loaded or failed to."""
        while True:
            detail: str = self.call("GET", "/api/health")["checks"]["embeddings"]["detail"]
            if "loading" not in detail:
                return detail
            time.sleep(0.2)

    def search(self, query: str, mode: str, limit: int = 10) -> list[Json]:
        parameters = urlencode({"query": query, "mode": mode, "limit": limit})
        return list(self.call("GET", f"/api/documents/search?{parameters}")["results"])


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", default="target/debug/consort", help="the host to start")
    parser.add_argument("--data-dir", type=Path, help="keep the host's data here, and reuse it")
    parser.add_argument("--url", help="use this running host, with CONSORT_ADMIN_TOKEN")
    return parser


@contextlib.contextmanager
def host(options: argparse.Namespace, **settings: str) -> Iterator[Client]:
    """An admin's client. A host started here calls nothing outside but the model hub."""
    if options.url:
        yield Client(options.url, os.environ["CONSORT_ADMIN_TOKEN"])
        return
    kept = ("HOME", "XDG_CACHE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR")
    env = {name: os.environ[name] for name in kept if name in os.environ}
    env |= {"CONSORT_ADMIN_TOKEN": "bench", "CONSORT_WEB_SEARCH": "off", "CONSORT_LOG": "error"}
    env |= NO_AWS | settings
    with tempfile.TemporaryDirectory() as scratch:
        command = [options.binary, "--port", "0", "--data-dir", options.data_dir or scratch]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                yield Client(process.stdout.readline().split()[-1], "bench", process.pid)
            finally:
                process.kill()
