"""Times history search and the recall of memories on the local host."""

import json
import statistics
import time
from collections.abc import Callable

from client import Client, arguments, host
from documents import Language
from embeddings import embedding_double

_CONVERSATIONS, _MESSAGES, _MEMORIES = 500, 100, 500


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def conversation(user: Client) -> str:
    return str(user.conversation()["id"])


def search(user: Client, language: Language) -> None:
    turn = [("user", 20), ("assistant", 120)] * (_MESSAGES // 2)
    for _ in range(_CONVERSATIONS):
        messages = [{"role": role, "content": language.words(words)} for role, words in turn]
        user.call(
            "PUT", f"/api/messages?conversationId={conversation(user)}", {"messages": messages}
        )

    def once() -> object:
        return user.call("GET", f"/api/search?query={language.words(3).replace(' ', '+')}")

    first, *later = (milliseconds(once) for _ in range(42))
    print(f"{_CONVERSATIONS * _MESSAGES} messages: the first search {first:.0f} ms,", end=" ")
    print(f"then a median of {statistics.median(later):.0f} ms")


def recall(users: list[Client], language: Language) -> None:
    """Turns alternate between a user with no memories and one with many."""
    for _ in range(_MEMORIES):
        users[1].call("POST", "/api/memories", {"text": language.words(10)})

    def turn(user: Client) -> float:
        question = {"conversationId": conversation(user), "text": language.words(12)}
        taken = milliseconds(
            lambda: user.send(
                "POST", "/api/chat", json.dumps(question).encode(), "application/json"
            )
        )
        # The jobs that follow a turn would be timed as part of the next.
        time.sleep(0.3)
        return taken

    pairs = [[turn(user) for user in users] for _ in range(25)]
    none, many = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"a turn: {none:.0f} ms, and {many:.0f} ms with {_MEMORIES} memories ({many / none:.2f}x)"
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["search", "recall"])
    options, language = parser.parse_args(), Language()
    with embedding_double() as url:
        for model in () if options.only == "search" else ("none", "openai"):
            with host(options, CONSORT_EMBEDDING_MODEL=model, OPENAI_BASE_URL=url) as admin:
                print("by words:" if model == "none" else "with an embedding call:", end=" ")
                recall([admin.user("none"), admin.user("many")], language)
    if options.only != "recall":
        with host(options, CONSORT_EMBEDDING_MODEL="none") as admin:
            search(admin.user("bench"), language)


if __name__ == "__main__":
    main()
