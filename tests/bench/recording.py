"""What the stack's recorder saw, and the path through it from a frame to a model request."""

import json
import re
from dataclasses import dataclass
from typing import Any

from client import Client, Json


@dataclass(frozen=True)
class Call:
    process: str
    started: float
    ended: float
    target: str
    method: str
    path: str
    request: str
    status: int
    response: str

    @property
    def service(self) -> str:
        if self.target:
            return re.sub(r"^Amazon|_\d+$", "", self.target.partition(".")[0])
        return "Socket" if "/@connections/" in self.path else "S3"

    @property
    def operation(self) -> str:
        return self.target.partition(".")[2] or self.method

    def __str__(self) -> str:
        """With the kinds of item or the queue, and no ids."""
        about: list[str] = []
        if self.service == "DynamoDB":
            keys = re.findall(r'"(pk|sk|:\w+)": \{"S": "([A-Z]+)\b', self.request)
            about = [kind for name, kind in keys if name == "sk"] or [kind for _, kind in keys]
        elif self.service == "SQS":
            about = re.findall(r"([A-Za-z]+)Queue", json.loads(self.request)["QueueUrl"])
        elif self.service == "Socket":
            about = re.findall(r'"type":"(\w+)"', self.request)[:1]
        name = self.operation if self.target else f"{self.service} {self.operation}"
        return f"{name} {'+'.join(sorted(set(about)))}".strip()


@dataclass(frozen=True)
class Invocation:
    process: str
    started: float
    event: str
    ended: float = float("inf")
    response: str = ""

    @property
    def function(self) -> str:
        return self.process.partition(".")[0]

    @property
    def messages(self) -> list[str]:
        """The ids of the queue's messages that it was given."""
        return [record["messageId"] for record in json.loads(self.event).get("Records", [])]

    def made(self, call: Call) -> bool:
        return call.process == self.process and self.started <= call.started <= self.ended


@dataclass(frozen=True)
class Recording:
    invocations: list[Invocation]
    calls: list[Call]

    @classmethod
    def read(cls, recorder: Client) -> "Recording":
        records: dict[str, list[dict[str, Any]]] = recorder.call("GET", "/_records")
        invocations = [Invocation(**each) for each in records["invocations"]]
        return cls(invocations, [Call(**each) for each in records["calls"]])

    def sent_messages(self) -> dict[str, Call]:
        return {
            id: call
            for call in self.calls
            if call.operation.startswith("SendMessage")
            for id in re.findall(r'"MessageId": ?"([^"]+)"', call.response)
        }

    def is_settled(self) -> bool:
        """Whether nothing is running, and no message is still to be delivered."""
        if not all(each.response for each in self.invocations):
            return False
        done = {id for each in self.invocations for id in each.messages if id not in each.response}
        return done >= self.sent_messages().keys()

    def path_to(self, model_call: Json) -> list[tuple[Invocation, list[list[Call]]]]:
        """Each invocation from the frame's on, with its rounds of calls before it handed over."""
        invocation = next(
            each
            for each in self.invocations
            if each.started < model_call["started"] and model_call["ended"] < each.ended
        )
        path = [(invocation, self._rounds(invocation, model_call["started"]))]
        while invocation.messages:
            send = self.sent_messages()[invocation.messages[0]]
            invocation = next(each for each in self.invocations if each.made(send))
            path.insert(0, (invocation, self._rounds(invocation, send.ended)))
        return path

    def _rounds(self, invocation: Invocation, until: float) -> list[list[Call]]:
        """As many rounds as the longest chain of calls in which none overlaps the next."""
        rounds: list[list[Call]] = []
        made = (call for call in self.calls if invocation.made(call) and call.ended <= until)
        for call in sorted(made, key=lambda call: call.ended):
            if rounds and call.started < rounds[-1][0].ended:
                rounds[-1].append(call)
            else:
                rounds.append([call])
        return rounds
