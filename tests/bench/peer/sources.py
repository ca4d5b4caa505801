# mypy: disable-error-code="import-not-found"
"""Where the peer finds passages: in a user's documents, and on the web."""

import asyncio
import os

import httpx
from bs4 import BeautifulSoup
from langchain_text_splitters import RecursiveCharacterTextSplitter
from rank_bm25 import BM25Okapi

# These sizes are Consort's, so that both show a model as much.
_SPLITTER = RecursiveCharacterTextSplitter(chunk_size=1_400, chunk_overlap=0)
_RESULTS, _RESULTS_READ = 5, 3

_http = httpx.AsyncClient()


class Index:
    def __init__(self, text: str) -> None:
        self._passages = _SPLITTER.split_text(text)
        self._ranker = BM25Okapi([passage.lower().split() for passage in self._passages])

    def best(self, query: str, count: int) -> list[str]:
        return list(self._ranker.get_top_n(query.lower().split(), self._passages, count))


libraries: dict[str, Index] = {}


def search_documents(user: str, query: str, count: int) -> list[str]:
    return libraries[user].best(query, count) if user in libraries else []


async def search_web(query: str, count: int) -> list[str]:
    """The best passages of the first results' pages."""
    url = f"{os.environ['CONSORT_WEB_SEARCH_URL']}/search"
    found = await _http.post(url, json={"query": query, "max_results": _RESULTS})
    results = found.raise_for_status().json()["results"][:_RESULTS_READ]
    pages = await asyncio.gather(*(_http.get(result["url"]) for result in results))
    articles = (BeautifulSoup(page.text, "lxml").article.get_text("\n\n") for page in pages)
    return Index("\n\n".join(articles)).best(query, count)
