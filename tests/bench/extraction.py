"""Uploads the files that a folder's manifest.json lists, and checks what is read from each."""

import json
import sys
import unicodedata
from pathlib import Path

from client import Client, Json, arguments, host


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def faults(user: Client, folder: Path, entry: Json) -> list[str]:
    document = user.ingested(user.upload(entry["file"], (folder / entry["file"]).read_bytes()))
    cause = {"encrypted": "password", "no_text": "no text layer"}.get(entry["expect"])
    if cause:
        return [] if cause in (document["error"] or "") else [f"it did not fail with {cause!r}"]
    if problem := document["error"] or document["warning"]:
        return [problem]
    text = plain(user.send("GET", f"/api/documents/{document['id']}/text").decode())
    lacks = [f"lacks {phrase!r}" for phrase in entry["phrases"] if plain(phrase) not in text]
    return lacks + [f"has {phrase!r}" for phrase in entry["absent"] if plain(phrase) in text]


def main() -> int:
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    manifest = json.loads((options.folder / "manifest.json").read_text(encoding="utf-8"))
    with host(options, CONSORT_EMBEDDING_MODEL="none") as admin:
        user = admin.user("extraction")
        found = {entry["file"]: faults(user, options.folder, entry) for entry in manifest}
    failed = {name: problems for name, problems in found.items() if problems}
    for name, problems in failed.items():
        print(name, *problems, sep="\n  ")
    print(f"{len(found) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
