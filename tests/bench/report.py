"""Prints figures as Markdown."""

import math
import os
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {next(names, platform.machine())},"
        f" {psutil.virtual_memory().total / 2**30:.0f} GB, Linux {platform.release()},"
        f" Python {platform.python_version()}. Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def figure(value: float, unit: str = "") -> str:
    """About three significant digits."""
    places = 0 if value >= 100 or value == int(value) else 1 if value >= 10 else 2
    return f"{value:,.{places}f} {unit}".strip()


def ms(seconds: float) -> str:
    return figure(seconds * 1000, "ms")


def times(ratio: float) -> str:
    return f"{figure(ratio)}x"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def percentile(values: Iterable[float], rank: int) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * rank / 100) - 1]
