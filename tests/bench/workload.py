"""The questions that are asked, the material that answers them, and the right answers."""

import re
import uuid
from dataclasses import dataclass, field
from typing import Literal

from documents import Language

Case = Literal["direct", "document", "research_code", "searches", "deep", "command"]
# A `held` answer stops part of the way until the doubles are told to release it.
Pace = Literal["instant", "paced", "slow", "held"]

ANSWER_TOKENS, PLAN_TOKENS = 400, 100
SUBJECT = "harbour tides"
# This word is only in pages, documents and findings, so a prompt that has it was given evidence.
EVIDENCE = "lighthouse"

_MARK = re.compile(r"\(ref (\w+) (\w+) (\w+)\)")
_FILLER = ["the", "tide", "comes", "in", "twice", "a", "day", "and", "boats", "wait", "for", "it"]


@dataclass(frozen=True)
class Question:
    """Its text tells the model's double what to do, so the double needs no script."""

    case: Case
    pace: Pace = "instant"
    id: str = field(default_factory=lambda: f"q{uuid.uuid4().hex[:11]}")

    @classmethod
    def last_in(cls, text: str) -> "Question | None":
        marks = _MARK.findall(text)
        return cls(*marks[-1]) if marks else None

    @property
    def fields(self) -> dict[str, str]:
        text = f"What should a pilot know about {SUBJECT}? (ref {self.case} {self.pace} {self.id})"
        return {"text": text, "mode": "deep" if self.case == "deep" else "auto"}

    @property
    def needs_evidence(self) -> bool:
        return self.case not in ("direct", "command")

    def answer_tokens(self) -> list[str]:
        """The id recurs, so that a piece of another answer shows wherever it lands."""
        tokens = [f" {_FILLER[at % len(_FILLER)]}" for at in range(ANSWER_TOKENS)]
        tokens[::50] = [f" {self.id}"] * len(tokens[::50])
        tokens[0], tokens[-1] = self.id, " [1]." if self.needs_evidence else "."
        return tokens

    @property
    def answer(self) -> str:
        return "".join(self.answer_tokens())


def paragraphs(language: Language, count: int) -> list[str]:
    """About 600 characters each."""

    def sentences() -> str:
        return " ".join(f"{language.words(14).capitalize()}." for _ in range(5))

    return [f"The {EVIDENCE} records the {SUBJECT}. {sentences()}" for _ in range(count)]


def document(language: Language, count: int = 80) -> bytes:
    return "\n\n".join(paragraphs(language, count)).encode()
