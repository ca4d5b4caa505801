"""Relays a WebSocket to the emulator, within API Gateway's limit on a frame."""

import asyncio
from collections.abc import Mapping

import aiohttp
from aiohttp import WSCloseCode, WSMsgType, web
from yarl import URL

from .limits import FRAME_BYTES, Violations
from .relay import refusal

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def relay_socket(
    request: web.Request,
    http: aiohttp.ClientSession,
    url: str,
    sent: Mapping[str, str],
    violations: Violations,
) -> web.StreamResponse:
    viewer = web.WebSocketResponse(compress=False, max_msg_size=0)
    if not viewer.can_prepare(request):
        return refusal(426, "This path takes only WebSocket connections.")
    headers = {
        k: v for k, v in sent.items() if k.lower().startswith(("origin", "user-agent", "x-"))
    }
    try:
        origin = await http.ws_connect(URL(url, encoded=True), headers=headers, max_msg_size=0)
    except aiohttp.WSServerHandshakeError as error:
        return refusal(error.status, "The connection was refused.")

    async def pump(source: Socket, sink: Socket, sender: str) -> WSCloseCode:
        async for frame in source:
            if frame.type is WSMsgType.BINARY:
                return WSCloseCode.UNSUPPORTED_DATA
            if frame.type is not WSMsgType.TEXT:
                break
            if (size := len(frame.data.encode())) > FRAME_BYTES:
                violations.record(f"{sender} sent a frame of {size} bytes: {frame.data[:80]}")
                return WSCloseCode.MESSAGE_TOO_BIG
            try:
                await sink.send_str(frame.data)
            except ConnectionError:
                break
        return WSCloseCode.OK

    async with origin:
        await viewer.prepare(request)
        pumps = [
            asyncio.create_task(pump(viewer, origin, "A client")),
            asyncio.create_task(pump(origin, viewer, "A function")),
        ]
        try:
            code = await next(asyncio.as_completed(pumps))
            await viewer.close(code=code)
        finally:
            for task in pumps:
                task.cancel()
    return viewer
