"""API Gateway's streaming integration: a request becomes an event, and chunks a response."""

import asyncio
import base64
import json
import time
import uuid
from collections.abc import AsyncIterator

from aiohttp import web
from multidict import CIMultiDict, MultiMapping

from .limits import PRELUDE_BYTES, Violations
from .relay import refusal
from .runtime_api import FunctionError
from .settings import HOST
from .template import Json

_DELIMITER = b"\0" * 8
_PRELUDE_KEYS = {"statusCode", "headers", "multiValueHeaders", "cookies"}


class BadResponse(Exception):
    """A response that API Gateway would not pass on."""


def proxy_event(
    method: str,
    stage: str,
    path: str,
    headers: MultiMapping[str],
    query: MultiMapping[str],
    body: bytes,
) -> Json:
    """The event for a path that is a resource of its own, with binary media types of */*."""
    return {
        "resource": path,
        "path": path,
        "httpMethod": method,
        "headers": dict(headers.items()),
        "multiValueHeaders": {name: headers.getall(name) for name in headers},
        "queryStringParameters": dict(query.items()) or None,
        "multiValueQueryStringParameters": {name: query.getall(name) for name in query} or None,
        "pathParameters": None,
        "stageVariables": None,
        "requestContext": {
            "requestId": str(uuid.uuid4()),
            "requestTimeEpoch": int(time.time() * 1000),
            "stage": stage,
            "path": f"/{stage}{path}",
            "resourcePath": path,
            "httpMethod": method,
            "protocol": "HTTP/1.1",
            "identity": {"sourceIp": headers.get("X-Forwarded-For", HOST).split(",")[0]},
        },
        "body": base64.b64encode(body).decode() or None,
        "isBase64Encoded": bool(body),
    }


def parse_prelude(prelude: bytes) -> tuple[int, CIMultiDict[str]]:
    try:
        fields = json.loads(prelude)
    except ValueError:
        raise BadResponse("its prelude is not JSON") from None
    if not isinstance(fields, dict) or fields.keys() - _PRELUDE_KEYS:
        raise BadResponse(f"its prelude may hold only {sorted(_PRELUDE_KEYS)}")
    if not isinstance(fields.get("statusCode"), int):
        raise BadResponse("its prelude has no statusCode")
    headers = CIMultiDict[str](fields.get("headers", {}))
    if repeated := [name for name, value in headers.items() if not isinstance(value, str)]:
        raise BadResponse(f"its prelude's headers take one string each, unlike {repeated}")
    for name, values in fields.get("multiValueHeaders", {}).items():
        headers.extend((name, value) for value in values)
    headers.extend(("Set-Cookie", cookie) for cookie in fields.get("cookies", []))
    return fields["statusCode"], headers


async def respond(
    request: web.Request, chunks: AsyncIterator[bytes], patience: float, violations: Violations
) -> web.StreamResponse:
    """Relays a streamed response. `patience` is how long CloudFront waits for the next byte."""

    async def read() -> bytes:
        try:
            return await asyncio.wait_for(anext(chunks, b""), patience)
        except TimeoutError:
            raise BadResponse(f"it was silent for {patience} s") from None

    response = web.StreamResponse()
    try:
        received = b""
        while _DELIMITER not in received[:PRELUDE_BYTES]:
            if len(received) >= PRELUDE_BYTES or not (chunk := await read()):
                raise BadResponse("its first 16 KB hold no prelude ending in eight NULs")
            received += chunk
        prelude, _, chunk = received.partition(_DELIMITER)
        status, headers = parse_prelude(prelude)
        response = web.StreamResponse(status=status, headers=headers)
        await response.prepare(request)
        if not (chunk := chunk or await read()):
            raise BadResponse("it has no body")
        while chunk:
            await response.write(chunk)
            chunk = await read()
        return response
    except ConnectionError:
        return response
    except BadResponse as error:
        message = violations.record(f"The response to {request.method} {request.path}: {error}")
    except FunctionError as error:
        message = str(error)
    if not response.prepared:
        return refusal(502, message)
    if request.transport:
        request.transport.close()
    return response
