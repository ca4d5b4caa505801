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


def upload(user: Client, folder: Path) -> dict[str, str]:
    """Each document's id in the set, by its id here. Files are named alike, to add no words."""

    def one(entry: Json) -> tuple[str, str]:
        title = f"# {entry['title']}\n\n" if entry.get("title") else ""
        document = user.ingested(user.upload("_.md", (title + entry["text"]).encode()))
        return document["id"], entry["_id"]

    with ThreadPoolExecutor(8) as pool:
        return dict(pool.map(one, lines(folder / "corpus.jsonl")))


def ndcg(ranking: list[str], grades: dict[str, int]) -> float:
    def gain(ordered: list[int]) -> float:
        return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(ordered[:10]))

    best = sorted(grades.values(), reverse=True)
    return gain([grades.get(document, 0) for document in ranking]) / gain(best)


def evaluate(user: Client, folder: Path, modes: list[str]) -> dict[str, float]:
    names, relevant = upload(user, folder), judgements(folder)
    queries = [query for query in lines(folder / "queries.jsonl") if query["_id"] in relevant]

    def score(query: Json, mode: str) -> float:
        # A document ranks where its best passage does.
        found = (names[result["documentId"]] for result in user.search(query["text"], mode, 40))
        return ndcg(list(dict.fromkeys(found)), relevant[query["_id"]])

    with ThreadPoolExecutor(4) as pool:
        return {
            mode: sum(pool.map(score, queries, [mode] * len(queries))) / len(queries)
            for mode in modes
        }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--keyword-only", action="store_true", help="embed nothing")
    options = parser.parse_args()
    modes = ["keyword"] if options.keyword_only else ["keyword", "vector", "hybrid"]
    with host(options, CONSORT_EMBEDDING_MODEL="none" if options.keyword_only else "") as admin:
        admin.await_embeddings()
        for folder in options.folders:
            scores = evaluate(admin.user(f"eval-{folder.name}"), folder, modes)
            print(folder.name, *(f"{mode} {score:.3f}" for mode, score in scores.items()), sep="\t")


if __name__ == "__main__":
    main()
