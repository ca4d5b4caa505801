"""Asks questions over a WebSocket, times them, and checks each answer."""

import asyncio
import time
from dataclasses import dataclass

import aiohttp
from yarl import URL

from client import Client, Json
from workload import Question

_PATIENCE = 180


class LostAnswer(Exception):
    """The run failed, the socket closed, or nothing came."""


class WrongAnswer(Exception):
    """What streamed, or what was stored, is not this question's answer."""


@dataclass(frozen=True)
class Turn:
    """Readings of the monotonic clock, which every process here shares."""

    asked: float
    first_token_at: float
    ended: float

    @property
    def first_token(self) -> float:
        return self.first_token_at - self.asked

    @property
    def whole(self) -> float:
        return self.ended - self.asked


def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


def socket_url(user: Client, conversation: Json = None) -> str:
    """In a new conversation, unless one is given."""
    return str(URL((conversation or user.conversation())["wsUrl"]).update_query(token=user.token))


class Chat:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.socket = socket
        # Set once the answer that is being followed has begun.
        self.streaming = asyncio.Event()
        self._ended_runs: set[str] = set()

    @classmethod
    async def open(cls, http: aiohttp.ClientSession, url: str) -> "Chat":
        chat = cls(await http.ws_connect(url, max_msg_size=0))
        await chat.until("history")
        return chat

    async def until(self, kind: str) -> Json:
        async with asyncio.timeout(_PATIENCE):
            while (event := await self._receive())["type"] != kind:
                pass
        return event

    async def ask(self, question: Question) -> Turn:
        asked = time.monotonic()
        await self.socket.send_json({"type": "chat", **question.fields})
        return Turn(asked, await self.follow(question), time.monotonic())

    async def follow(self, question: Question) -> float:
        """Reads a run to its end. Gives the time of the first token that no `reset` voided."""
        self.streaming.clear()
        try:
            async with asyncio.timeout(_PATIENCE):
                first, streamed, stored = await self._read_run(question)
        except TimeoutError:
            raise LostAnswer(f"{question} had no end in {_PATIENCE} s") from None
        if not streamed == stored == question.answer:
            raise WrongAnswer(f"{question} streamed {streamed[:200]!r}, and gave {stored[:200]!r}")
        return first

    async def _read_run(self, question: Question) -> tuple[float, str, str]:
        first, text, applied = 0.0, "", 0
        early: dict[int, Json] = {}
        while True:
            event = await self._receive()
            if event.get("runId") in self._ended_runs:
                continue
            if event["type"] == "history":
                # A socket that fell behind is sent the stored answer in place of its events.
                last = event["messages"][-1] if event["messages"] else {}
                if last.get("content") == question.answer:
                    self._ended_runs.add(last["runId"])
                    return first or time.monotonic(), question.answer, question.answer
                continue
            # Events may come twice or out of order. Those with no number apply at once.
            early[event.get("seq") or applied + 1] = event
            while event := early.pop(applied + 1, None):
                applied += 1
                if event["type"] == "token":
                    first, text = first or time.monotonic(), text + event["text"]
                    self.streaming.set()
                elif event["type"] == "reset":
                    first, text = 0.0, ""
                elif event["type"] in ("final", "error"):
                    self._ended_runs.update(filter(None, [event.get("runId")]))
                    if event["type"] == "error":
                        raise LostAnswer(f"{question}: {event}")
                    return first, text, event["content"]

    async def _receive(self) -> Json:
        frame = await self.socket.receive()
        if frame.type is not aiohttp.WSMsgType.TEXT:
            raise LostAnswer(f"the socket ended with {frame.type.name}")
        return frame.json()
