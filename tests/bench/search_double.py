"""An instant Tavily, and the pages that it finds."""

import zlib

from aiohttp import web

from documents import Language
from workload import SUBJECT, paragraphs

_PAGES, _RESULTS = 200, 5


def _page(language: Language) -> bytes:
    """An article of 12 KB, among the links that a reader has to drop."""
    links = "".join(f'<li><a href="/{at}">{language.words(2)}</a></li>' for at in range(40))
    article = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs(language, 20))
    return (
        f"<!doctype html><html><head><title>{SUBJECT}</title></head><body>"
        f"<nav><ul>{links}</ul></nav><article>{article}</article></body></html>"
    ).encode()


def routes() -> list[web.RouteDef]:
    language = Language()
    pages = [_page(language) for _ in range(_PAGES)]
    snippets = [f"{SUBJECT} {language.words(40)}" for _ in range(_PAGES)]

    async def search(request: web.Request) -> web.Response:
        first = zlib.crc32((await request.json())["query"].encode())
        found = ((first + rank) % _PAGES for rank in range(_RESULTS))
        results = [
            {"title": f"Page {n}", "url": f"http://{request.host}/page/{n}", "content": snippets[n]}
            for n in found
        ]
        return web.json_response({"results": results})

    async def page(request: web.Request) -> web.Response:
        return web.Response(body=pages[int(request.match_info["n"])], content_type="text/html")

    return [web.post("/search/search", search), web.get("/page/{n}", page)]
