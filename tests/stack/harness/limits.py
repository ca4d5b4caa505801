"""Rules that AWS enforces and the emulator does not. Breaking one fails the run."""

import json
import re
import sys

FRAME_BYTES = 32 * 1024
PAYLOAD_BYTES = 6 * 1024 * 1024
PRELUDE_BYTES = 16 * 1024

# The types that lambda_http returns as text; it returns any other in base64.
_TEXT = re.compile(r"text/|application/(json|javascript|xml|yaml)|[^;]*\+(json|xml|yaml)")


class Violations:
    def __init__(self) -> None:
        self.seen: list[str] = []

    def record(self, what: str) -> str:
        self.seen.append(what)
        print(f"AWS WOULD REFUSE THIS: {what}", file=sys.stderr)
        return what


def base64_size(body: bytes) -> int:
    return (len(body) + 2) // 3 * 4


def response_size(content_type: str, body: bytes) -> int:
    """How large a body was inside the JSON that the function returned."""
    if _TEXT.match(content_type):
        return len(json.dumps(body.decode(errors="replace"), ensure_ascii=False).encode())
    return base64_size(body)
