"""Uploads BEIR-layout folders through the API, and prints nDCG@10 for each mode of search."""

import csv
import json
import math
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from client import Client, Json, arguments, host


def lines(path: Path) -> list[Json]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.strip()]


def judgements(folder: Path) -> dict[str, dict[str, int]]:
    path = next(p for p in (folder / "qrels.tsv", folder / "qrels/test.tsv") if p.exists())
    relevant: dict[str, dict[str, int]] = defaultdict(dict)
    with path.open(encoding="utf-8") as file:
        for query, document, grade in csv.reader(file, delimiter="\t"):
            if grade.isdigit() and int(grade) > 0:
                relevant[query][document] = int(grade)
    return relevant


def upload(user: Client, folder: Path, per_file: int) -> dict[str, list[str]]:
    """For each file's id, the entry that each of its lines is from."""

    def markdown(entry: Json) -> str:
        # A heading keeps an entry's passages apart from the last entry's.
        title = entry.get("title") or ("-" if per_file > 1 else "")
        return (f"# {title}\n\n" if title else "") + f"{entry['text']}\n\n"

    def one(entries: list[Json]) -> tuple[str, list[str]]:
        # Files are named alike, to add no words.
        document = user.ingested(user.upload("_.md", "".join(map(markdown, entries)).encode()))
        owners = [entry["_id"] for entry in entries for _ in range(markdown(entry).count("\n"))]
        return document["id"], owners

    corpus = lines(folder / "corpus.jsonl")
    files = [corpus[first : first + per_file] for first in range(0, len(corpus), per_file)]
    with ThreadPoolExecutor(8) as pool:
        return dict(pool.map(one, files))


def ndcg(ranking: list[str], grades: dict[str, int]) -> float:
    def gain(ordered: list[int]) -> float:
        return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(ordered[:10]))

    best = sorted(grades.values(), reverse=True)
    return gain([grades.get(document, 0) for document in ranking]) / gain(best)


def evaluate(user: Client, folder: Path, owners: dict[str, list[str]], mode: str) -> float:
    relevant = judgements(folder)
    queries = [query for query in lines(folder / "queries.jsonl") if query["_id"] in relevant]

    def score(query: Json) -> float:
        # An entry ranks where its best passage does.
        results = user.search(query["text"], mode, 40)
        found = (owners[hit["documentId"]][hit["location"]["line"] - 1] for hit in results)
        return ndcg(list(dict.fromkeys(found)), relevant[query["_id"]])

    with ThreadPoolExecutor(4) as pool:
        return sum(pool.map(score, queries)) / len(queries)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--keyword-only", action="store_true", help="embed nothing")
    parser.add_argument("--per-file", type=int, default=1, help="entries to upload as one file")
    parser.add_argument(
        "--in-process",
        type=int,
        nargs="+",
        default=[None],
        metavar="PASSAGES",
        help="set inProcessPassages to each in turn",
    )
    options = parser.parse_args()
    modes = ["keyword"] if options.keyword_only else ["keyword", "vector", "hybrid"]
    with host(options, CONSORT_EMBEDDING_MODEL="none" if options.keyword_only else "") as admin:
        admin.await_embeddings()
        for folder in options.folders:
            user = admin.user(f"eval-{folder.name}")
            owners = upload(user, folder, options.per_file)
            for passages in options.in_process:
                label = folder.name
                if passages is not None:
                    limits = {"inProcessPassages": passages}
                    admin.call("PATCH", "/api/admin/config", {"limits": limits})
                    label += f", {passages} in process"
                scores = [f"{mode} {evaluate(user, folder, owners, mode):.3f}" for mode in modes]
                print(label, *scores, sep="\t", flush=True)


if __name__ == "__main__":
    main()
