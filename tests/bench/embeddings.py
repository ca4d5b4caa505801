"""An instant embedding service, so that a benchmark times Consort and not a model."""

import contextlib
import json
import random
import threading
import zlib
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# As long as the default local model's.
_DIMENSIONS = 384
_RANDOM = random.Random(1)
_VECTORS = [json.dumps([_RANDOM.randint(-9, 9) for _ in range(_DIMENSIONS)]) for _ in range(1_000)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = (_VECTORS[zlib.crc32(text.encode()) % len(_VECTORS)] for text in texts)
        data = ",".join(
            f'{{"index":{at},"embedding":{vector}}}' for at, vector in enumerate(vectors)
        )
        body = f'{{"data":[{data}],"usage":{{"prompt_tokens":1}}}}'.encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def embedding_double() -> Iterator[str]:
    """Gives the base URL of the service."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
