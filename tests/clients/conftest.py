"""A local host with the offline model, and a user who has one document."""

import os
import socket
from argparse import Namespace

import pytest

from client import host


@pytest.fixture(scope="module")
def admin():
    options = Namespace(url=None, data_dir=None, binary=os.environ["CONSORT_BIN"])
    # A generated request may name a provider. Each is at a port of ours that takes no connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        providers = ("ANTHROPIC", "OPENAI", "OPENROUTER", "OLLAMA")
        settings = {f"{name}_BASE_URL": nowhere for name in providers}
        settings |= {"AWS_ENDPOINT_URL": nowhere, "CONSORT_EMBEDDING_MODEL": "none"}
        with host(options, **settings) as admin:
            yield admin


@pytest.fixture(scope="module")
def user(admin):
    user = admin.user("reader")
    user.ingested(user.upload("boiler.md", b"The boiler is serviced every October."))
    return user
