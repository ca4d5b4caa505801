"""Measures Consort beside its peers, and prints Markdown."""

import argparse
import asyncio
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import cold
import report
import scale
import soak
import stack
import turns
from harness.settings import ROOT, TARGET

_PARTS = {"turns": turns, "cold": cold, "scale": scale, "stack": stack, "soak": soak}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description=__doc__,
        epilog="\n".join(f"{name:6} {part.__doc__}" for name, part in _PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all but soak")
    parser.add_argument("--bin-dir", type=Path, metavar="DIR", help="use the binaries in DIR")
    parser.add_argument("--quick", action="store_true", help="only show that the parts work")
    parser.add_argument("--minutes", type=float, help="how long the soak lasts (10)")
    parser.add_argument(
        "--local-embedding", action="store_true", help="in scale; downloads the model"
    )
    # What `client.host` reads besides the binary: always start a host, on empty data.
    parser.set_defaults(url=None, data_dir=None)
    options = parser.parse_args()
    if unknown := set(options.parts) - _PARTS.keys():
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    return options


def main() -> None:
    options = parse()
    if not options.bin_dir:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    options.bin_dir = (options.bin_dir or TARGET / "release").resolve()
    options.binary = options.bin_dir / "consort"
    # The soak's sockets pass the usual limit, here and in the host.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # Leaving by an exception ends the processes that a part started.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))

    print(f"# Benchmarks\n\n{report.hardware()}")
    if options.quick:
        print("\nThis is a quick run, whose samples are too few to quote.")
    for name in options.parts or [name for name in _PARTS if name != "soak"]:
        started = time.monotonic()
        print(f"\n## {name.capitalize()}")
        asyncio.run(_PARTS[name].measure(options))
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
