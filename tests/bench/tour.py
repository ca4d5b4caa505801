"""Fills a host with data, and uses every route and frame in a way that leaves it as large."""

import json
import struct
import zlib
from dataclasses import astuple, dataclass

import aiohttp

import accounts_tour
from chat import Chat, socket_url
from client import Client, Json
from documents import Language
from servers import MODEL
from stopwatch import Stopwatch
from workload import SUBJECT, Case, Question, document

_DOCUMENT_PARAGRAPHS = 10


@dataclass(frozen=True)
class Size:
    conversations: int
    # In the conversation that is timed. Each of the others has four.
    messages: int
    documents: int
    memories: int
    users: int

    def times(self, factor: int) -> "Size":
        return Size(*(count * factor for count in astuple(self)))


def _image() -> bytes:
    def part(kind: bytes, data: bytes) -> bytes:
        checked = kind + data
        return struct.pack(">I", len(data)) + checked + struct.pack(">I", zlib.crc32(checked))

    header, rows = struct.pack(">IIBBBBB", 255, 255, 8, 0, 0, 0, 0), bytes(256) * 255
    parts = [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(part(*each) for each in parts)


class Tour:
    def __init__(self, admin: Client, http: aiohttp.ClientSession, size: Size) -> None:
        assert admin.pid
        self.watch = Stopwatch(admin.pid)
        self._admin, self._http, self._size = admin, http, size
        self._language, self._call = Language(), self.watch.call
        self._user = admin.user("bench")
        self._fill()

    def _fill(self) -> None:
        user, size = self._user, self._size
        for at in range(size.users):
            # A turn gives each some spend to report.
            other = self._admin.user(f"user-{at}")
            question = {"conversationId": other.conversation()["id"], **Question("direct").fields}
            other.send("POST", "/api/chat", json.dumps(question).encode(), "application/json")
        for _ in range(size.conversations):
            path = f"/api/messages?conversationId={user.conversation()['id']}"
            user.call("PUT", path, self._messages(4))
        for _ in range(size.memories):
            user.call("POST", "/api/memories", {"text": self._language.words(10)})
        uploads = [user.upload(f"{at}.txt", self._text()) for at in range(size.documents)]
        for upload in uploads:
            user.ingested(upload)

    def _text(self) -> bytes:
        return document(self._language, _DOCUMENT_PARAGRAPHS)

    def _messages(self, count: int) -> Json:
        turns = [("user", 20), ("assistant", 120)] * (count // 2)
        words = self._language.words
        return {"messages": [{"role": r, "content": f"{SUBJECT} {words(n)}"} for r, n in turns]}

    async def go_round(self) -> None:
        self._service()
        await accounts_tour.go_round(self.watch, self._http, self._admin, self._user)
        self._documents()
        self._faces()
        self._memories()
        conversation = self._call(self._user, "POST /api/conversations", {})["conversation"]
        id = conversation["id"]
        self._call(
            self._user, "PUT /api/messages", self._messages(self._size.messages), conversationId=id
        )
        await self._frames(conversation)
        self._runs(id)
        self._history(id)
        self._call(self._user, "DELETE /api/conversations/{id}", id=id)

    def finish(self) -> None:
        """What can be done only once."""
        self._call(self._user, "POST /api/reindex")
        self._call(self._user, "DELETE /api/account")

    def _service(self) -> None:
        for path in ("/api", "/api/openapi.json", "/api/health"):
            self._call(self._user, f"GET {path}")
        self._call(self._admin, "GET /api/health (deep)", deep="1")

    def _documents(self) -> None:
        call, user = self._call, self._user
        call(user, "POST /api/uploads", {"filename": "large.txt", "size": 10_000_000})
        with self.watch.time("POST /api/attachments"):
            image = user.send_file("/api/attachments", "image.png", _image())["attachment"]
        call(user, "GET /api/attachments/{id}", id=image["id"])
        texts = self._text(), self._text()
        with self.watch.time("POST /api/documents"):
            upload = user.upload("new.txt", texts[0])
        id = user.ingested(upload)["id"]
        with self.watch.time("POST /api/documents (until it is indexed)"):
            other = user.ingested(user.upload("other.txt", texts[1]), pause=0.005)
        user.call("DELETE", f"/api/documents/{other['id']}")
        call(user, "GET /api/documents")
        found = call(
            user, "GET /api/documents/search", query=f"{SUBJECT} {self._language.words(4)}"
        )
        assert found["results"]
        for part in ("", "/text", "/file"):
            call(user, "GET /api/documents/{id}" + part, id=id)
        call(user, "DELETE /api/documents/{id}", id=id)

    def _faces(self) -> None:
        call, user, question = self._call, self._user, Question("direct")
        call(user, "GET /v1/models")
        call(user, "GET /v1/models/{id}", id="consort")
        asked = [{"role": "user", "content": question.fields["text"]}]
        messages = self._messages(self._size.messages)["messages"] + asked
        reply = call(user, "POST /v1/chat/completions", {"model": "consort", "messages": messages})
        assert reply["choices"][0]["message"]["content"] == question.answer

    def _memories(self) -> None:
        call, user, words = self._call, self._user, self._language.words
        id = call(user, "POST /api/memories", {"text": words(10)})["memory"]["id"]
        call(user, "GET /api/memories")
        call(user, "GET /api/memories (by a query)", query=words(2))
        call(user, "PUT /api/memories/{id}", {"text": words(10)}, id=id)
        call(user, "PUT /api/memories/settings", {"autoMemoryEnabled": True})
        call(user, "POST /api/memories/delete", {"ids": [id]})
        call(user, "POST /api/memories/restore", {"ids": [id]})
        call(user, "DELETE /api/memories/{id}", id=id)

    async def _frames(self, conversation: Json) -> None:
        time, user = self.watch.time, self._user
        with time("socket (to its history)"):
            chat = await Chat.open(self._http, socket_url(user, conversation))
        async with chat.socket as socket:

            async def exchange(frame: Json, reply: str) -> None:
                with time(f"frame {frame['type']}"):
                    await socket.send_json(frame)
                    # It has no reply, but a socket's frames are handled in order.
                    if frame["type"] == "configure":
                        await socket.send_json({"type": "ping"})
                    await chat.until(reply)

            await exchange({"type": "ping"}, "pong")
            await exchange({"type": "sync", "after": 0}, "history")
            await exchange({"type": "configure", "model": MODEL}, "pong")
            cases: list[Case] = ["direct", "document", "searches", "command", "deep"]
            for case in cases:
                first = "frame chat (the sandbox's first command)"
                fresh = case == "command" and first not in self.watch.samples
                for name in [first] * fresh + [f"frame chat ({case})"]:
                    with time(name):
                        await chat.ask(Question(case))
            answer = self._last_answer(conversation["id"])
            self._call(user, "GET /api/reports/{id}", id=answer["runId"])

            await socket.send_json({"type": "chat", **Question("direct", "held").fields})
            await chat.until("token")
            await exchange({"type": "cancel"}, "final")
            await socket.send_json({"type": "chat", **Question("direct", "held").fields})
            await chat.until("token")
            self._call(user, "GET /api/chat/pending", conversationId=conversation["id"])
            self._call(user, "POST /api/chat/cancel", {"conversationId": conversation["id"]})
            await chat.until("final")

    def _last_answer(self, id: str) -> Json:
        path = f"/api/messages?conversationId={id}&backwards=true&limit=1"
        return self._user.call("GET", path)["messages"][0]

    def _runs(self, id: str) -> None:
        call, user, question = self._call, self._user, Question("direct")
        events = call(user, "POST /api/chat", {"conversationId": id, **question.fields})
        assert json.dumps(question.answer).encode() in events
        call(user, "GET /api/chat/stream", conversationId=id)
        answer = self._last_answer(id)
        call(user, "GET /api/runs/{id}", id=answer["runId"])
        call(user, "GET /api/conversations/{id}/tasks", id=id)
        call(user, "GET /api/conversations/{id}/files", id=id)
        call(user, "GET /api/conversations/{id}/files/{path}", id=id, path="product.txt")
        call(user, "GET /api/messages/{id}", id=answer["id"], conversationId=id)
        call(user, "PATCH /api/messages/{id}", {"conversationId": id}, id=answer["id"])
        call(user, "DELETE /api/messages/{id}", id=answer["id"], conversationId=id)

    def _history(self, id: str) -> None:
        call, user = self._call, self._user
        call(user, "GET /api/conversations")
        call(user, "GET /api/conversations/{id}", id=id)
        call(user, "PATCH /api/conversations/{id}", {"title": "Tides"}, id=id)
        call(user, "GET /api/messages", conversationId=id)
        for format in ("markdown", "html", "json"):
            call(user, f"GET /api/export ({format})", conversationId=id, format=format)
        assert call(user, "GET /api/search (after a change)", query=SUBJECT)["results"]
        call(user, "GET /api/search", query=self._language.words(3))
        call(user, "POST /api/search-ai", {"query": SUBJECT})
