"""Every route and frame, at a usual size and at ten times it."""

import contextlib
from argparse import Namespace
from dataclasses import asdict
from statistics import median

import servers
from chat import session
from client import Json
from report import ms, table, times
from tour import Size, Tour

_USUAL = Size(conversations=50, messages=50, documents=20, memories=40, users=20)
_QUICK = Size(conversations=2, messages=2, documents=1, memories=2, users=1)
_FACTOR, _ROUNDS = 10, 5
_METHODS = {"get", "put", "post", "patch", "delete"}


def _documented(openapi: Json) -> set[str]:
    routes = {
        f"{method.upper()} {path}"
        for path, operations in openapi["paths"].items()
        for method in operations.keys() & _METHODS
    }
    frames = (
        part["properties"]["type"]["enum"][0]
        for frame in openapi["components"]["schemas"]["ClientFrame"]["oneOf"]
        for part in frame.get("allOf", [frame])
        if "type" in part.get("properties", {})
    )
    return routes | {f"frame {frame}" for frame in frames}


def _print(tours: list[Tour]) -> None:
    rows = []
    for name in tours[0].watch.samples:
        medians = [map(median, zip(*tour.watch.samples[name], strict=True)) for tour in tours]
        row, growths = [f"`{name}`"], []
        for usual, large in zip(*medians, strict=True):
            growths.append(large / usual)
            row += [ms(usual), ms(large), times(growths[-1])]
        rows.append((growths[0], row))
    head = ["Request", "Usual", f"{_FACTOR}x", "Growth", "CPU, usual", f"CPU, {_FACTOR}x", "Growth"]
    table("Medians, by growth", head, [row for _, row in sorted(rows, reverse=True)])
    print("\nCPU includes the background work that follows, and leaves out child processes.")


async def measure(options: Namespace) -> None:
    usual, rounds = (_QUICK, 1) if options.quick else (_USUAL, _ROUNDS)
    sizes = ", ".join(f"{count} {what}" for what, count in asdict(usual).items())
    embedding = "local" if options.local_embedding else "none"
    async with contextlib.AsyncExitStack() as started:
        doubles = started.enter_context(servers.doubles())
        http = await started.enter_async_context(session())
        tours = []
        for size in (usual, usual.times(_FACTOR)):
            admin = started.enter_context(servers.consort(options, doubles, embedding))
            embeddings = admin.await_embeddings()
            tours.append(Tour(admin, http, size))
        print(f"\nThe usual size is {sizes}. The model is instant. Embeddings: {embeddings}")
        for tour in tours * rounds:
            await tour.go_round()
        documented = _documented(admin.call("GET", "/api/openapi.json"))
        for tour in tours:
            tour.finish()
    _print(tours)
    timed = {name.partition(" (")[0] for name in tours[0].watch.samples}
    if missing := sorted(documented - timed):
        raise SystemExit(
            "\n  ".join(["These are in the OpenAPI document, and not timed:", *missing])
        )
