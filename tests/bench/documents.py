"""Times large documents on the local host: to searchable, to gone, and a search among many."""

import itertools
import random
import statistics
import time
from argparse import Namespace
from pathlib import Path

from client import arguments, host
from embeddings import embedding_double

_LETTERS = "etaoinshrdlcumwfgypbvk"


class Language:
    """Made-up words, as unevenly common as real ones."""

    def __init__(self) -> None:
        self._random = random.Random(1)
        lengths = self._random.choices(range(3, 11), k=60_000)
        self._words = ["".join(self._random.choices(_LETTERS, k=length)) for length in lengths]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, 60_001)))

    def words(self, count: int) -> str:
        return " ".join(self._random.choices(self._words, cum_weights=self._weights, k=count))

    def text(self, megabytes: int) -> bytes:
        paragraphs, size = [], 0
        while size < megabytes * 1_000_000:
            sentences = (
                self.words(14).capitalize() + "." for _ in range(self._random.randint(2, 9))
            )
            paragraphs.append(" ".join(sentences))
            size += len(paragraphs[-1]) + 2
        return "\n\n".join([*paragraphs, "The needle is zq7731."]).encode()


def peak_megabytes(pid: int | None) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def one_file(options: Namespace, text: bytes) -> float:
    with host(options, CONSORT_EMBEDDING_MODEL="none") as admin:
        user, started = admin.user("bench"), time.perf_counter()
        document = user.upload("large.txt", text)
        while not user.search("zq7731", "keyword"):
            time.sleep(0.02)
        searchable, started = time.perf_counter() - started, time.perf_counter()
        user.call("DELETE", f"/api/documents/{document['id']}")
        assert not user.search("zq7731", "keyword")
        gone = time.perf_counter() - started
        print(
            f"{len(text) / 1e6:.0f} MB: searchable in {searchable:.2f} s, gone in {gone:.3f} s,",
            end=" ",
        )
        print(f"peak {peak_megabytes(user.pid):.0f} MB")
        return searchable / len(text)


def many_passages(options: Namespace, language: Language) -> None:
    with (
        embedding_double() as url,
        host(options, CONSORT_EMBEDDING_MODEL="openai", OPENAI_BASE_URL=url) as admin,
    ):
        user, passages = admin.user("bench"), 0
        while passages < 100_000:
            passages += user.ingested(user.upload("part.txt", language.text(6)))["chunkCount"]
        for mode in ("keyword", "vector", "hybrid"):
            times = []
            for _ in range(41):
                query, started = language.words(6), time.perf_counter()
                user.search(query, mode)
                times.append(time.perf_counter() - started)
            print(f"{passages} passages, {mode}: median {statistics.median(times) * 1000:.0f} ms")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["sizes", "search"])
    options, language = parser.parse_args(), Language()
    if options.only != "search":
        rates = [one_file(options, language.text(megabytes)) for megabytes in (5, 10, 50)]
        print(f"time per byte at 50 MB is {rates[2] / rates[0]:.2f} times that at 5 MB")
    if options.only != "sizes":
        many_passages(options, language)


if __name__ == "__main__":
    main()
