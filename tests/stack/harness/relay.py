"""What the harness's HTTP servers and proxies share."""

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from .settings import HOST

_NOT_RELAYED = {"connection", "content-length", "expect", "host", "keep-alive", "transfer-encoding"}


def client() -> aiohttp.ClientSession:
    """A client that adds nothing to what it relays, and holds no connection that could go stale."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=True),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=["Accept-Encoding", "Content-Type", "User-Agent"],
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(),
    )


async def serve(handler: Handler, port: int) -> web.AppRunner:
    app = web.Application(client_max_size=2**30)
    app.router.add_route("*", "/{path:.*}", handler)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, HOST, port).start()
    return runner


def relayed(headers: MultiMapping[str]) -> CIMultiDict[str]:
    return CIMultiDict((k, v) for k, v in headers.items() if k.lower() not in _NOT_RELAYED)


async def forward(
    http: aiohttp.ClientSession, method: str, url: str, headers: CIMultiDict[str], body: bytes
) -> tuple[int, CIMultiDict[str], bytes]:
    async with http.request(
        method, URL(url, encoded=True), headers=headers, data=body or None, allow_redirects=False
    ) as response:
        return response.status, relayed(response.headers), await response.read()


def refusal(status: int, message: str) -> web.Response:
    return web.json_response({"message": message}, status=status)
