"""A direct turn's AWS calls on the emulator, counted and priced."""

import asyncio
import contextlib
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator

import bill
import servers
from chat import Chat, session, socket_url
from client import Client
from functions import functions
from harness.settings import LOGS, ROOT, SUITE_ENV, kept_stack
from recording import Recording
from report import figure, table, verdict
from workload import Question

_ROLES = ["orchestrator", "memory", "title"]
# Far above the emulator's own delay, and its spread.
_HOLD_SECONDS = 0.1
_TURNS_IN_A_CONVERSATION = 4
_MOST_CALLS, _MOST_HOPS, _MOST_DOLLARS = 8, 1, 0.20
# What CloudWatch adds to each line that it takes in.
_LOG_LINE_BYTES = 26


@contextlib.contextmanager
def _stack(options: Namespace) -> Iterator[dict[str, str]]:
    command = [str(ROOT / "tests/stack/run"), "--keep", "--record", "--bin-dir", options.bin_dir]
    # A file from before this start is another stack's.
    started = time.time()
    with subprocess.Popen(command, stdout=sys.stderr) as harness:
        try:
            while not ((env := kept_stack()) and SUITE_ENV.stat().st_mtime >= started):
                if harness.poll() is not None:
                    raise RuntimeError("the stack did not start")
                time.sleep(0.25)
            yield env
        finally:
            harness.terminate()


async def _settled(recorder: Client) -> Recording:
    """Waits for the jobs, and for the watchdog's last look at each run."""
    async with asyncio.timeout(180):
        while True:
            await asyncio.sleep(1)
            if (recording := Recording.read(recorder)).is_settled():
                return recording


def _log_bytes() -> dict[str, int]:
    logs = {name: LOGS / f"{name}.log" for name in functions()}
    texts = {name: path.read_bytes() if path.exists() else b"" for name, path in logs.items()}
    return {name: len(text) + _LOG_LINE_BYTES * text.count(b"\n") for name, text in texts.items()}


async def _sequence(user: Client, recorder: Client, doubles: Client) -> None:
    recorder.call("POST", "/_records", {"holdSeconds": _HOLD_SECONDS})
    async with session() as http:
        chat = await Chat.open(http, socket_url(user))
        async with chat.socket:
            # The first turn warms each function, and gives the second a history to read.
            for _ in range(2):
                await asyncio.sleep(3)
                await chat.ask(question := Question("direct", "paced"))
    (model_call,) = doubles.call("GET", f"/calls/{question.id}")
    path = (await _settled(recorder)).path_to(model_call)
    steps = [(each.function, calls) for each, rounds in path for calls in rounds]
    rows = [
        [at, function, ", ".join(sorted(map(str, calls)))]
        for at, (function, calls) in enumerate(steps, 1)
    ]
    table("From the frame to the model request", ["Step", "Function", "Calls made together"], rows)
    counts = [
        ("AWS calls in sequence", len(steps), _MOST_CALLS),
        ("Queue hops", len(path) - 1, _MOST_HOPS),
    ]
    rows = [
        [name, count, f"at most {most}", verdict(count <= most)] for name, count, most in counts
    ]
    table("A warm direct turn", ["Measure", "Count", "Target", "Result"], rows)


async def _cost(user: Client, recorder: Client) -> None:
    recorder.call("POST", "/_records", {"holdSeconds": 0})
    logged, started = _log_bytes(), time.monotonic()
    async with session() as http:
        chat = await Chat.open(http, socket_url(user))
        async with chat.socket:
            for _ in range(_TURNS_IN_A_CONVERSATION):
                # A turn that came at once would start a second, cold, process of a busy function.
                await asyncio.sleep(1)
                await chat.ask(Question("direct", "paced"))
    minutes = (time.monotonic() - started) / 60
    megabytes = {name: function.megabytes for name, function in functions().items()}
    used = bill.usage(await _settled(recorder), megabytes)
    used["Socket minutes", "the client"] = minutes
    used |= {("Log bytes", name): size - logged[name] for name, size in _log_bytes().items()}
    _print_bill({key: amount / _TURNS_IN_A_CONVERSATION for key, amount in used.items()})


def _print_bill(turn: bill.Usage) -> None:
    def row(name: str, what: str, quantity: float) -> list[str]:
        return [name, figure(quantity), f"${quantity * bill.PRICES[what] * 1000:.4f}"]

    totals = {what: sum(n for (of, _), n in turn.items() if of == what) for what in bill.PRICES}
    dollars = sum(quantity * bill.PRICES[what] * 1000 for what, quantity in totals.items())
    rows = [row(what, what, quantity) for what, quantity in totals.items() if quantity]
    judged = f"under ${_MOST_DOLLARS:.2f}: {verdict(dollars < _MOST_DOLLARS)}"
    rows.append(["Total", "", f"${dollars:.4f} ({judged})"])
    head = ["What", "For a turn", "For 1,000 turns"]
    table(
        f"Infrastructure, in conversations of {_TURNS_IN_A_CONVERSATION} direct turns", head, rows
    )
    dearest = sorted(turn.items(), key=lambda line: -line[1] * bill.PRICES[line[0][0]])[:20]
    rows = [row(f"{what}, {cause}", what, quantity) for (what, cause), quantity in dearest]
    table("Its largest parts", head, rows)


async def measure(options: Namespace) -> None:
    with _stack(options) as env, servers.doubles(int(env["CONSORT_TEST_DOUBLES_PORT"])) as doubles:
        admin = Client(env["CONSORT_TEST_URL"], env["CONSORT_TEST_ADMIN_TOKEN"])
        admin.call("PATCH", "/api/admin/config", {"models": dict.fromkeys(_ROLES, servers.MODEL)})
        user, recorder = admin.user("bench"), Client(env["CONSORT_TEST_RECORDER_URL"], "none")
        await _sequence(user, recorder, doubles)
        await _cost(user, recorder)
