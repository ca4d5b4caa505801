# mypy: disable-error-code="import-not-found, misc"
"""The peer's graph, in either of two patterns of model calls.

In the usual one a planner plans, each specialist writes findings, and a summarizer answers. In
Consort's, the first call may answer, passages are passed on whole, and the last agent answers.
"""

import os
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Send
from pydantic import BaseModel, Field
from sources import search_documents, search_web

AS_CONSORT = os.environ["PEER_PATTERN"] == "consort"
_PASSAGES, _DEEP_WEB_PASSAGES, _DEEP_DOCUMENT_PASSAGES = 8, 5, 3
_DEEP_QUERIES, _GLIMPSE_CHARACTERS = 9, 400


class Subtask(BaseModel):
    id: str = Field(description="A short name, unique in this plan.")
    agent: Literal["research", "rag", "code"]
    input: str = Field(description="What to find out or write.")
    queries: list[str] = Field([], description="For research and rag: one to three searches.")
    dependsOn: list[str] = Field([], description="The subtasks whose results this one needs.")


class Plan(BaseModel, title="delegate"):
    """Hands the message to specialists, who then answer the user."""

    rationale: str = Field(description="One short sentence, shown to the user while they wait.")
    subtasks: list[Subtask]


Results = dict[str, list[str]]
Update = dict[str, Any]


def _merge(known: Results, new: Results | None) -> Results:
    """`None` begins a turn."""
    return {} if new is None else known | new


class State(TypedDict):
    user: str
    mode: str
    messages: Annotated[list[Any], add_messages]
    tasks: list[dict[str, Any]]
    results: Annotated[Results, _merge]


class Work(State):
    task: dict[str, Any]


_aloud = ChatOpenAI(model="bench", stream_usage=True, max_completion_tokens=4_096)
# Only the answer is streamed, which spares the peer the cost of every other call's chunks.
_quiet = ChatOpenAI(
    model="bench", disable_streaming=True, max_completion_tokens=4_096, tags=[TAG_NOSTREAM]
)
_planner = _aloud.bind_tools([Plan]) if AS_CONSORT else _quiet.bind_tools([Plan], tool_choice="any")


@cache
def _system(*names: str) -> Any:
    folder = Path(os.environ["PEER_PROMPTS"])
    return SystemMessage(
        "\n".join(next(folder.glob(f"*/prompts/{name}.md")).read_text() for name in names)
    )


async def _call(model: Any, state: State, prompts: list[str], material: list[str]) -> Any:
    *earlier, question = state["messages"]
    sources = (f'<source n="{n}">\n{text}\n</source>' for n, text in enumerate(material, 1))
    last = HumanMessage("\n\n".join([*sources, question.text]))
    system = _system("common", *prompts, *(["citing"] if material else []))
    return await model.ainvoke([system, *earlier, last])


def _found(state: State) -> list[str]:
    return list(dict.fromkeys(text for texts in state["results"].values() for text in texts))


async def plan(state: State) -> Update:
    reply = await _call(_planner, state, ["orchestrator"], [])
    if not reply.tool_calls:
        return {"messages": [reply]}
    return {"tasks": Plan.model_validate(reply.tool_calls[0]["args"]).model_dump()["subtasks"]}


def dispatch(state: State) -> Any:
    """Starts every subtask that can run. With none left, the answer is written."""
    if state["messages"][-1].type == "ai":
        return END
    done = state["results"].keys()
    ready = [t for t in state["tasks"] if t["id"] not in done and done >= set(t["dependsOn"])]
    return [Send("specialist", {**state, "task": task}) for task in ready] or "summarize"


async def specialist(state: Work) -> Update:
    task = state["task"]
    material = [text for needed in task["dependsOn"] for text in state["results"][needed]]
    for query in task["queries"]:
        if task["agent"] == "rag":
            material += search_documents(state["user"], query, _PASSAGES)
        else:
            material += await search_web(query, _PASSAGES)
    if AS_CONSORT and len(state["results"]) == len(state["tasks"]) - 1:
        return {"messages": [await _call(_aloud, state, [task["agent"]], material)]}
    prompts = ["code", "findings"] if task["agent"] == "code" else ["findings"]
    return {"results": {task["id"]: await _hand_on(state, prompts, material)}}


async def _hand_on(state: State, prompts: list[str], material: list[str]) -> list[str]:
    return material if AS_CONSORT else [(await _call(_quiet, state, prompts, material)).text]


async def summarize(state: State) -> Update:
    prompt = "deep-report" if state["mode"] == "deep" else "summarizer"
    return {"messages": [await _call(_aloud, state, [prompt], _found(state))]}


async def choose_queries(state: State) -> Update:
    """Plans the first round of deep research, and reflects before each later one."""
    found = [text[:_GLIMPSE_CHARACTERS] if AS_CONSORT else text for text in _found(state)]
    reply = await _call(_quiet, state, ["deep-reflect" if found else "deep-plan"], found)
    return {"tasks": [{"query": line} for line in reply.text.splitlines()]}


async def search(state: Work) -> Update:
    query = state["task"]["query"]
    material = await search_web(query, _DEEP_WEB_PASSAGES)
    material += search_documents(state["user"], query, _DEEP_DOCUMENT_PASSAGES)
    return {"results": {query: await _hand_on(state, ["findings"], material)}}


async def afterwards(question: str, first: bool) -> None:
    """The calls that Consort makes after a turn, for its memories and a title."""
    for prompt in ("memory", "title") if first else ("memory",):
        await _quiet.ainvoke([_system(prompt), HumanMessage(question)])


async def _join(_: State) -> None:
    """Runs once, after all of the branches before it."""


def build(checkpointer: Any) -> Any:
    graph = StateGraph(State)
    for node in (plan, specialist, summarize, choose_queries, search):
        graph.add_node(node)
    graph.add_node("gather", _join).add_node("end_round", _join)
    graph.add_conditional_edges(
        START, lambda s: "choose_queries" if s["mode"] == "deep" else "plan"
    )
    graph.add_conditional_edges("plan", dispatch)
    graph.add_edge("specialist", "gather").add_conditional_edges("gather", dispatch)
    graph.add_conditional_edges(
        "choose_queries", lambda s: [Send("search", {**s, "task": task}) for task in s["tasks"]]
    )
    graph.add_edge("search", "end_round").add_conditional_edges(
        "end_round",
        lambda s: "choose_queries" if len(s["results"]) < _DEEP_QUERIES else "summarize",
    )
    return graph.add_edge("summarize", END).compile(checkpointer=checkpointer)
