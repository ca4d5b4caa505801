"""Runs CloudFront functions in Node."""

import asyncio
import json
from collections.abc import Mapping
from typing import NamedTuple

from .processes import spawn
from .settings import HarnessError
from .template import Json

# A fresh context has none of Node's globals, and CloudFront runs a function in strict mode.
_RUNNER = """
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { code, event } = JSON.parse(line);
  const result = require("vm").runInNewContext(`"use strict";${code};handler(event)`, { event });
  console.log(JSON.stringify(result));
});
"""


class Onward(NamedTuple):
    path: str
    query: str
    headers: Mapping[str, str]


class Edge:
    def __init__(self, node: asyncio.subprocess.Process) -> None:
        self._node = node
        self._turn = asyncio.Lock()

    @classmethod
    async def start(cls) -> "Edge":
        pipe = asyncio.subprocess.PIPE
        return cls(await spawn(["node", "-e", _RUNNER], stdin=pipe, stdout=pipe))

    async def viewer_request(
        self, code: str, method: str, target: str, headers: Mapping[str, str], viewer: str
    ) -> Onward | int:
        """What goes to the origin, or the status that the function answered."""
        path, _, query = target.partition("?")
        request = {
            "method": method,
            "uri": path,
            "querystring": _parse(query),
            "headers": {name.lower(): {"value": value} for name, value in headers.items()},
            "cookies": {},
        }
        context = {"eventType": "viewer-request"}
        event = {"version": "1.0", "context": context, "viewer": {"ip": viewer}, "request": request}
        assert self._node.stdin and self._node.stdout
        async with self._turn:
            self._node.stdin.write(json.dumps({"code": code, "event": event}).encode() + b"\n")
            line = await self._node.stdout.readline()
        if not line:
            raise HarnessError("A CloudFront function threw; Node's message is above.")
        result = json.loads(line)
        if "statusCode" in result:
            return int(result["statusCode"])
        sent = {name: field["value"] for name, field in result["headers"].items()}
        return Onward(result["uri"], _format(result["querystring"]), sent)


def _parse(query: str) -> Json:
    # CloudFront leaves names and values percent-encoded.
    fields: Json = {}
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if field := fields.get(name):
            field.setdefault("multiValue", [{"value": field["value"]}]).append({"value": value})
        else:
            fields[name] = {"value": value}
    return fields


def _format(fields: Json) -> str:
    return "&".join(
        f"{name}={each['value']}"
        for name, field in fields.items()
        for each in field.get("multiValue", [field])
    )
