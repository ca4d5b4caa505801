"""Latency, throughput and memory, beside a LangGraph service."""

import asyncio
import contextlib
import time
import uuid
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import aiohttp

import servers
from chat import Chat, Turn, session, socket_url
from client import Client, Json
from documents import Language
from report import figure, ms, percentile, table, times, verdict
from workload import Case, Question, document

_USERS = 16
_TURNS_IN_A_CONVERSATION = 4
_CASES: dict[Case, str] = {
    "direct": "direct",
    "document": "document question",
    "research_code": "research then code",
    "searches": "three searches",
}
_NAMES = ["Consort", "Peer", "Peer, our calls"]
_HEAD = ["Measure", "Consort", "Peer", "Ratio", "Target", "Result", _NAMES[2], "Ratio"]


@dataclass(frozen=True)
class Effort:
    paced_rounds: int = 3
    warming_rounds: int = 3
    instant_turns: int = 100
    load_seconds: float = 6
    streams: int = 200


_QUICK = Effort(paced_rounds=1, warming_rounds=1, instant_turns=4, load_seconds=1, streams=10)


@dataclass(frozen=True)
class Server:
    pid: int | None
    http: aiohttp.ClientSession
    # Gives the socket's address for a new conversation of the user with this number.
    new_conversation: Callable[[int], str]

    async def open(self, user: int = 0, query: str = "") -> Chat:
        url = await asyncio.to_thread(self.new_conversation, user % _USERS)
        return await Chat.open(self.http, url + query)

    async def ask(self, question: Question, query: str = "") -> Turn:
        chat = await self.open(query=query)
        async with chat.socket:
            return await chat.ask(question)


def _consort(admin: Client, http: aiohttp.ClientSession, text: bytes) -> Server:
    users = [admin.user(f"user-{at}") for at in range(_USERS)]
    for user, upload in [(user, user.upload("tides.txt", text)) for user in users]:
        user.ingested(upload)
    return Server(admin.pid, http, lambda at: socket_url(users[at]))


def _peer(peer: Client, http: aiohttp.ClientSession, text: bytes) -> Server:
    for at in range(_USERS):
        peer.send("PUT", f"/documents/{at}", text)
    return Server(peer.pid, http, lambda at: f"{peer.url}/chat/{at}/{uuid.uuid4()}")


def _row(
    name: str,
    values: Sequence[float],
    unit: str,
    target: float | None,
    more_is_better: bool = False,
) -> list[str]:
    """Each ratio is how many times better Consort is."""
    ours, peer, alike = (figure(value, unit) for value in values)
    ratio, other = ((value / values[0]) ** (-1 if more_is_better else 1) for value in values[1:])
    judged = [times(target), verdict(ratio >= target)] if target else ["", ""]
    return [name, ours, peer, times(ratio), *judged, alike, times(other)]


def _models_own_time(calls: list[Json]) -> float:
    """How long some model call was under way, up to the answer's first token."""
    total, reached, until = 0.0, 0.0, calls[-1]["began"]
    for call in calls:
        end = min(call["ended"], until)
        total += max(0, end - max(call["started"], reached))
        reached = max(reached, end)
    return total


async def _paced(
    contenders: list[Server], doubles: Client, case: Case, peer_query: str = ""
) -> list[tuple[Turn, list[Json]]]:
    """A turn on each server, with its model calls. They mostly wait, so they share the time."""

    async def one(at: int) -> tuple[Turn, list[Json]]:
        # Apart, so that no two servers plan or search at the same moment.
        await asyncio.sleep(0.2 * (len(contenders) - at))
        question = Question(case, "paced")
        turn = await contenders[at].ask(question, peer_query if at == 1 else "")
        return turn, await asyncio.to_thread(doubles.call, "GET", f"/calls/{question.id}")

    return await asyncio.gather(*map(one, range(len(contenders))))


async def _latency(contenders: list[Server], doubles: Client, effort: Effort) -> None:
    firsts, wholes, floors, prompts = [], [], [], []
    for case, name in _CASES.items():
        rounds = [await _paced(contenders, doubles, case) for _ in range(effort.paced_rounds)]
        by_server = list(zip(*rounds, strict=True))
        first = [median(turn.first_token for turn, _ in each) * 1000 for each in by_server]
        firsts.append(_row(f"First token, {name}", first, "ms", 2.5))
        if case == "research_code":
            whole = [median(turn.whole for turn, _ in each) * 1000 for each in by_server]
            wholes.append(_row(f"Whole turn, {name}", whole, "ms", 2))
        own = median(_models_own_time(calls) for _, calls in by_server[0])
        over = first[0] / 1000 / own - 1
        floors.append([name, figure(first[0], "ms"), ms(own), f"{over:.1%}", "10%"])
        floors[-1].append(verdict(over <= 0.1))
        prompts.append([name, *(_prompt_sizes(calls) for _, calls in rounds[0])])
    for how, query, target in (("one by one", "?at_once=1", 2), ("in parallel", "", None)):
        deep = await _paced(contenders, doubles, "deep", query)
        whole = [turn.whole * 1000 for turn, _ in deep]
        wholes.append(_row(f"Whole turn, deep research, peer's steps {how}", whole, "ms", target))
    prompts.append(["deep research", *(_prompt_sizes(calls) for _, calls in deep)])
    table("With a paced model", _HEAD, firsts + wholes)
    head = ["Turn", "First token", "The model's own time", "Over", "Target", "Result"]
    table("Consort against the model alone", head, floors)
    table("Model calls that the user waits on, and their prompts", ["Turn", *_NAMES], prompts)


def _prompt_sizes(calls: list[Json]) -> str:
    return (
        f"{len(calls)}, of {figure(sum(call['characters'] for call in calls) / 1000, 'KB')} in all"
    )


async def _overhead(contenders: list[Server], effort: Effort) -> None:
    rows = []
    # Searches cost the most, so they get too few turns for a 99th percentile.
    plan: list[tuple[Case, int]] = [("direct", 1), ("document", 1), ("searches", 5)]
    for case, fewer in plan:
        taken: list[list[float]] = [[] for _ in contenders]
        for _ in range(max(1, effort.instant_turns // fewer // _TURNS_IN_A_CONVERSATION)):
            chats = [await server.open() for server in contenders]
            for _ in range(_TURNS_IN_A_CONVERSATION):
                for chat, samples in zip(chats, taken, strict=True):
                    samples.append((await chat.ask(Question(case))).whole * 1000)
                    # The jobs after one server's turn would be timed as part of the next's.
                    await asyncio.sleep(0.02)
            await asyncio.gather(*(chat.socket.close() for chat in chats))
        for name, rank in [("median", 50), ("p99", 99)][: 2 if fewer == 1 else 1]:
            values = [percentile(samples, rank) for samples in taken]
            rows.append(_row(f"Whole turn, {_CASES[case]}, {name}", values, "ms", 2))
    table("With an instant model", _HEAD, rows)


async def _load(server: Server, doubles: Client, case: Case, seconds: float) -> list[float]:
    """Turns a second, the server's CPU for each, and the cores that each process kept busy."""

    async def converse(user: int) -> int:
        count = 0
        while time.monotonic() < started + seconds:
            chat = await server.open(user)
            async with chat.socket:
                for _ in range(_TURNS_IN_A_CONVERSATION):
                    await chat.ask(Question(case))
                    count += 1
                    if time.monotonic() >= started + seconds:
                        break
        return count

    pids = [server.pid, doubles.pid, None]
    before, started = list(map(servers.cpu_seconds, pids)), time.monotonic()
    count = sum(await asyncio.gather(*map(converse, range(_USERS))))
    taken = time.monotonic() - started
    # The jobs that are still under way belong to these turns.
    await asyncio.sleep(0.5)
    used = [servers.cpu_seconds(pid) - was for pid, was in zip(pids, before, strict=True)]
    return [count / taken, used[0] / count * 1000, *(each / taken for each in used)]


async def _throughput(contenders: list[Server], doubles: Client, effort: Effort) -> None:
    rows, busy = [], []
    cases: list[Case] = ["direct", "document"]
    for case in cases:
        loads = [await _load(server, doubles, case, effort.load_seconds) for server in contenders]
        rates, costs, *_ = zip(*loads, strict=True)
        rows.append(_row(f"Turns a second, {_CASES[case]}", rates, "", 5, more_is_better=True))
        rows.append(_row(f"Server's CPU for a turn, {_CASES[case]}", costs, "ms", None))
        for name, load in zip(_NAMES, loads, strict=True):
            busy.append([f"{name}: {_CASES[case]}", *(f"{share:.0%}" for share in load[2:])])
    table(f"With {_USERS} users and an instant model", _HEAD, rows)
    table("CPU under that load, of one core", ["Run", "Server", "Doubles", "Load generator"], busy)


async def _with_streams(server: Server, doubles: Client, count: int) -> float:
    chats = [await server.open(user) for user in range(count)]
    async with asyncio.TaskGroup() as turns:
        for chat in chats:
            turns.create_task(chat.ask(Question("direct", "held")))
        await asyncio.gather(*(chat.streaming.wait() for chat in chats))
        await asyncio.sleep(1)
        resident = servers.megabytes(server.pid)
        await asyncio.to_thread(doubles.call, "POST", "/release")
    await asyncio.gather(*(chat.socket.close() for chat in chats))
    return resident


async def _memory(contenders: list[Server], doubles: Client, effort: Effort) -> None:
    idle = [servers.megabytes(server.pid) for server in contenders]
    busy = [await _with_streams(server, doubles, effort.streams) for server in contenders]
    rows = [_row("Idle", idle, "MB", 2), _row(f"{effort.streams} streams open", busy, "MB", 2)]
    table("Resident memory", _HEAD, rows)


async def measure(options: Namespace) -> None:
    effort, text = _QUICK if options.quick else Effort(), document(Language())
    async with contextlib.AsyncExitStack() as started:
        doubles = started.enter_context(servers.doubles())
        admin = started.enter_context(servers.consort(options, doubles))
        peers = [started.enter_context(servers.peer(doubles, p)) for p in ("usual", "consort")]
        http = await started.enter_async_context(session())
        contenders = [_consort(admin, http, text), *(_peer(peer, http, text) for peer in peers)]
        for _ in range(effort.warming_rounds):
            for case in _CASES:
                await asyncio.gather(*(server.ask(Question(case)) for server in contenders))

        print("\nEach ratio is how many times better Consort is. Every answer was checked.")
        await _latency(contenders, doubles, effort)
        await _memory(contenders, doubles, effort)
        await _overhead(contenders, effort)
        await _throughput(contenders, doubles, effort)
