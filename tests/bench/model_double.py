"""A Chat Completions service that answers each of the workload's questions, at its pace."""

import asyncio
import itertools
import json
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

from aiohttp import web

from client import Json
from harness.settings import ROOT
from workload import ANSWER_TOKENS, EVIDENCE, PLAN_TOKENS, SUBJECT, Question

SECONDS_TO_BEGIN = 0.3
_HELD_AFTER = 100
# Tokens a second, if limited, and how many go in one write.
_PACES = {"paced": (200, 1), "slow": (40, 4), "held": (0, _HELD_AFTER)}

_ASIDES = {"title": "Harbour tides", "memory": "[]", "summary": "Tides.", "history": "Tides [1]."}
_CALLERS = [*_ASIDES, "orchestrator", "findings", "deep-plan", "deep-reflect", "code"]
_PROMPTS = {name: next(ROOT.glob(f"crates/*/prompts/{name}.md")).read_text() for name in _CALLERS}
_AGENTS = {
    "direct": [],
    "document": ["rag"],
    "research_code": ["research", "code"],
    "searches": ["research"] * 3,
    "command": ["code"],
}
# Stands for the question's id, so that each kind of reply is encoded only once.
_ID = "q___________"


@dataclass(frozen=True)
class Reply:
    tokens: tuple[str, ...]
    tool: str | None = None


def _cut(text: str, count: int) -> tuple[str, ...]:
    ends = [len(text) * at // count for at in range(count + 1)]
    return tuple(text[start:end] for start, end in itertools.pairwise(ends))


def _plan(question: Question) -> Reply:
    # The id keeps a search from being served from a cache.
    subtasks = [
        {
            "id": f"t{at}",
            "agent": agent,
            "input": f"Find out part {at} of what is asked about {SUBJECT}.",
            "queries": [] if agent == "code" else [f"{SUBJECT} {question.id}{at}"],
            "dependsOn": ["t0"] if agent == "code" and at else [],
        }
        for at, agent in enumerate(_AGENTS[question.case])
    ]
    plan = {"rationale": "This needs looking into before it is answered.", "subtasks": subtasks}
    return Reply(_cut(json.dumps(plan), PLAN_TOKENS), "delegate")


@cache
def _answer(question: Question) -> Reply:
    tokens = question.answer_tokens()
    if question.pace == "held":
        # Nothing after the hold is measured, so it goes as one piece.
        tokens[_HELD_AFTER:] = ["".join(tokens[_HELD_AFTER:])]
    return Reply(tuple(tokens))


def _reply(caller: str, question: Question, body: Json, shown: str) -> Reply:
    if caller in _ASIDES:
        return Reply((_ASIDES[caller],))
    # A planner is made to call its tool, even for a plan with nothing in it.
    if caller == "orchestrator" and (question.case != "direct" or "tool_choice" in body):
        return _plan(question)
    if caller in ("deep-plan", "deep-reflect"):
        # Each round's prompt has another length, so its queries are new.
        lines = (f"{SUBJECT} {question.id}{len(shown)}{at} {'tables ' * 12}" for at in range(3))
        return Reply(_cut("\n".join(lines), PLAN_TOKENS))
    if question.case == "command" and body["messages"][-1]["role"] != "tool":
        command = "python3 -c 'print(6 * 7)' | tee product.txt"
        return Reply((json.dumps({"command": command}),), "shell_exec")
    if question.needs_evidence and EVIDENCE not in shown:
        return Reply(("No evidence reached the model.",))
    if question.case == "command" and "42" not in body["messages"][-1]["content"]:
        return Reply(("The command did not run.",))
    if caller == "findings":
        return Reply((EVIDENCE, f" {uuid.uuid4().hex}", *[" notes"] * (ANSWER_TOKENS - 2)))
    return _answer(replace(question, id=_ID))


def _completion(kind: str, **fields: Json) -> str:
    return json.dumps({"id": "c", "object": kind, "created": 1, "model": "bench", **fields})


def _usage(reply: Reply) -> Json:
    count = len(reply.tokens)
    return {"prompt_tokens": 1_000, "completion_tokens": count, "total_tokens": 1_000 + count}


def _tool_call(name: str, arguments: str) -> Json:
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": function}]}


def _whole(reply: Reply) -> bytes:
    text = "".join(reply.tokens)
    said = _tool_call(reply.tool, text) if reply.tool else {"content": text}
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": "stop"}
    return _completion("chat.completion", choices=[choice], usage=_usage(reply)).encode()


def _event(delta: Json, finish: str | None = None, **fields: Json) -> bytes:
    choices = [] if fields else [{"index": 0, "delta": delta, "finish_reason": finish}]
    return f"data: {_completion('chat.completion.chunk', choices=choices, **fields)}\n\n".encode()


_TEXT_EVENT = _event({"content": "@"}).split(b'"@"')
_TOOL_EVENT = _event({"tool_calls": [{"index": 0, "function": {"arguments": "@"}}]}).split(b'"@"')


def _events(reply: Reply) -> list[bytes]:
    """One piece for each token."""
    around = _TOOL_EVENT if reply.tool else _TEXT_EVENT
    pieces = [json.dumps(token).encode().join(around) for token in reply.tokens]
    opening = _tool_call(reply.tool, "") if reply.tool else {"content": ""}
    pieces[0] = _event({"role": "assistant", **opening}) + pieces[0]
    pieces[-1] += _event({}, "tool_calls" if reply.tool else "stop")
    pieces[-1] += _event({}, usage=_usage(reply)) + b"data: [DONE]\n\n"
    return pieces


_answer_events = cache(_events)


class ModelDouble:
    def __init__(self) -> None:
        # The paced calls that a user waited on, by question.
        self._calls: dict[str, list[Json]] = defaultdict(list)
        self._released = asyncio.Event()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/openai/v1/chat/completions", self._complete),
            web.get("/calls/{question}", self._report),
            web.post("/release", self._release),
        ]

    async def _report(self, request: web.Request) -> web.Response:
        return web.json_response(self._calls.pop(request.match_info["question"], []))

    async def _release(self, _: web.Request) -> web.Response:
        self._released.set()
        self._released = asyncio.Event()
        return web.json_response({})

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        started, released = time.monotonic(), self._released
        body = json.loads(await request.read())
        system, *rest = (str(message["content"]) for message in body["messages"])
        caller = next((name for name, prompt in _PROMPTS.items() if prompt in system), "answer")
        found = filter(None, map(Question.last_in, reversed(rest)))
        question = next(found, None) or Question("direct")
        shown = "\n".join(rest)
        reply = _reply(caller, question, body, shown)
        call = {"started": started, "characters": len(system) + len(shown)}
        if question.pace == "paced" and caller not in _ASIDES:
            self._calls[question.id].append(call)

        rate, batch = _PACES.get(question.pace, (0, ANSWER_TOKENS))

        async def until_token(at: int) -> None:
            if rate:
                await asyncio.sleep(started + SECONDS_TO_BEGIN + at / rate - time.monotonic())
            call.setdefault("began", time.monotonic())
            call["ended"] = time.monotonic()

        def named(encoded: bytes) -> bytes:
            return encoded.replace(_ID.encode(), question.id.encode())

        if not body.get("stream"):
            await until_token(len(reply.tokens) - 1)
            return web.Response(body=named(_whole(reply)), content_type="application/json")
        pieces = _answer_events(reply) if reply.tokens[0] == _ID else _events(reply)
        if question.pace == "instant":
            return web.Response(body=named(b"".join(pieces)), content_type="text/event-stream")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for at in range(0, len(pieces), batch):
            await (released.wait() if at and question.pace == "held" else until_token(at))
            await response.write(named(b"".join(pieces[at : at + batch])))
        return response
