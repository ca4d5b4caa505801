# mypy: disable-error-code="import-not-found, untyped-decorator"
"""The peer: a LangGraph assistant behind a FastAPI WebSocket, with SQLite checkpoints."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator

import graph
import sources
from fastapi import FastAPI, Request, WebSocket
from langchain_core.messages import AIMessageChunk, HumanMessage
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


@contextlib.asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncSqliteSaver.from_conn_string(os.environ["PEER_CHECKPOINTS"]) as checkpointer:
        app.state.graph = graph.build(checkpointer)
        yield


app = FastAPI(lifespan=lifespan)


@app.put("/documents/{user}")
async def upload(user: str, request: Request) -> None:
    sources.libraries[user] = sources.Index((await request.body()).decode())


@app.websocket("/chat/{user}/{thread}")
async def chat(socket: WebSocket, user: str, thread: str, at_once: int | None = None) -> None:
    await socket.accept()
    config = {"configurable": {"thread_id": thread}, "max_concurrency": at_once}
    earlier = (await app.state.graph.aget_state(config)).values.get("messages", [])
    await socket.send_json({"type": "history", "messages": [{"content": m.text} for m in earlier]})
    first = not earlier
    async with asyncio.TaskGroup() as chores:
        async for frame in socket.iter_json():
            question = HumanMessage(frame["text"])
            turn = {"user": user, "mode": frame["mode"], "messages": [question], "results": None}
            answer = ""
            async for chunk, _ in app.state.graph.astream(turn, config, stream_mode="messages"):
                if isinstance(chunk, AIMessageChunk) and chunk.content:
                    answer += chunk.content
                    await socket.send_json({"type": "token", "text": chunk.content})
            await socket.send_json({"type": "final", "content": answer})
            if graph.AS_CONSORT:
                chores.create_task(graph.afterwards(frame["text"], first))
            first = False
