"""Starts the doubles, Consort and the peer, and reads what a process uses."""

import contextlib
import socket
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from client import NO_AWS, Client, host
from harness.settings import HOST, ROOT, Ports, local, tool
from sign_on_double import CLIENT_ID, CLIENT_SECRET

HERE = Path(__file__).resolve().parent
MODEL = "openai:bench"


@contextlib.contextmanager
def _serving(command: Sequence[str | Path], env: Mapping[str, str], port: int) -> Iterator[Client]:
    with subprocess.Popen(command, env={"PYTHONDONTWRITEBYTECODE": "1", **NO_AWS, **env}) as server:
        try:
            while not _listens(port):
                if server.poll() is not None:
                    raise RuntimeError(f"{command} ended with status {server.returncode}")
                time.sleep(0.05)
            yield Client(local(port), "none", server.pid)
        finally:
            server.kill()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def doubles(port: int | None = None) -> contextlib.AbstractContextManager[Client]:
    """They have a process of their own, so that their CPU can be told from the load's."""
    port = port or Ports.free().doubles
    command = [sys.executable, str(HERE / "doubles.py"), str(port)]
    return _serving(command, {"PYTHONPATH": str(ROOT / "tests/stack")}, port)


def _aimed_at(doubles: Client) -> dict[str, str]:
    return {
        "OPENAI_BASE_URL": f"{doubles.url}/openai/v1",
        "OPENAI_API_KEY": "test-key",
        "CONSORT_WEB_SEARCH_URL": f"{doubles.url}/search",
    }


def consort(
    options: Namespace, doubles: Client, embedding: str = "none"
) -> contextlib.AbstractContextManager[Client]:
    return host(
        options,
        **_aimed_at(doubles),
        CONSORT_MODEL=MODEL,
        CONSORT_EMBEDDING_MODEL=embedding,
        CONSORT_WEB_SEARCH="tavily",
        TAVILY_API_KEY="test-key",
        CONSORT_OIDC_ISSUER=f"{doubles.url}/oidc",
        CONSORT_OIDC_CLIENT_ID=CLIENT_ID,
        CONSORT_OIDC_CLIENT_SECRET=CLIENT_SECRET,
        CONSORT_FETCH_ALLOW=doubles.url.removeprefix("http://"),
    )


@contextlib.contextmanager
def peer(doubles: Client, pattern: str) -> Iterator[Client]:
    port = Ports.free().front_door
    command = [
        *(str(tool("peer") / "bin/uvicorn"), "service:app", "--app-dir", str(HERE / "peer")),
        *("--host", HOST, "--port", str(port), "--log-level", "error"),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        env = _aimed_at(doubles) | {
            "LANGSMITH_TRACING": "false",
            "PEER_PATTERN": pattern,
            "PEER_CHECKPOINTS": f"{scratch}/checkpoints.sqlite",
            "PEER_PROMPTS": str(ROOT / "crates"),
        }
        with _serving(command, env, port) as client:
            yield client


def megabytes(pid: int | None) -> float:
    """Resident memory, with that of any children."""
    process, total = psutil.Process(pid), 0
    for each in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total / 2**20


def cpu_seconds(pid: int | None) -> float:
    """With that of the children that have ended. `None` is this process."""
    used = psutil.Process(pid).cpu_times()
    return used.user + used.system + used.children_user + used.children_system
