"""Times requests to one host, and the CPU that each costs it with the work that follows."""

import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlencode

from client import Client, Json

# The host is at rest once it uses less than this share of a core for this long.
_REST_SHARE, _REST_SECONDS = 0.02, 0.015
_LONGEST_WORK_SECONDS = 60


class Stopwatch:
    def __init__(self, pid: int) -> None:
        # What clock_getcpuclockid gives on Linux. The figures in /proc are only to 10 ms.
        self._clock = ~pid << 3 | 2
        # The seconds, and the CPU seconds, of each time that a thing was done.
        self.samples: dict[str, list[tuple[float, float]]] = defaultdict(list)

    @contextlib.contextmanager
    def time(self, name: str) -> Iterator[None]:
        cpu, started = self._at_rest(), time.perf_counter()
        yield
        self.samples[name].append((time.perf_counter() - started, self._at_rest() - cpu))

    def call(self, who: Client, route: str, body: Json = None, /, **values: str) -> Json:
        """`route` is as OpenAPI names it, with any note after it. Other values are the query."""
        method, template, *_ = route.split(" ", 2)
        query = urlencode({k: v for k, v in values.items() if f"{{{k}}}" not in template})
        path = template.format(**values) + (f"?{query}" if query else "")
        encoded = b"" if body is None else json.dumps(body).encode()
        with self.time(route):
            reply = who.send(method, path, encoded, "application/json")
        return json.loads(reply) if reply.startswith(b"{") else reply

    def _at_rest(self) -> float:
        """Waits out the host's background work, and gives its CPU time so far."""
        deadline, used = time.monotonic() + _LONGEST_WORK_SECONDS, time.clock_gettime(self._clock)
        while time.monotonic() < deadline:
            time.sleep(_REST_SECONDS)
            was, used = used, time.clock_gettime(self._clock)
            if used - was < _REST_SHARE * _REST_SECONDS:
                break
        return used
