"""Schemathesis, over every operation of the OpenAPI document."""

import json
import subprocess
import sys
from pathlib import Path

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)


def test_no_request_gets_a_server_error_or_an_answer_outside_the_schema(admin, tmp_path):
    # As the admin it reaches every route, and cannot delete itself. These give it things to find.
    admin.ingested(admin.upload("boiler.md", b"The boiler is serviced every October."))
    admin.call("POST", "/api/memories", {"text": "Keeps bees"})
    conversation = admin.conversation()["id"]
    question = json.dumps({"conversationId": conversation, "text": "The boiler?", "mode": "deep"})
    admin.send("POST", "/api/chat", question.encode(), "application/json")
    answer = admin.call("GET", f"/api/messages?conversationId={conversation}")["messages"][-1]
    known = {
        "/api/(runs|reports)/": {"id": answer["runId"]},
        "/api/messages/": {"id": answer["id"], "conversationId": conversation},
        "/api/chat/stream": {"conversationId": conversation, "runId": answer["runId"]},
        "/v1/": {"id": "consort", "body.model": "consort"},
    }
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'[[operations]]\ninclude-path-regex = "^{path}"\n[operations.parameters]\n'
            + "".join(f'"{name}" = "{value}"\n' for name, value in values.items())
            for path, values in known.items()
        )
    )
    command = [
        *(Path(sys.executable).parent / "schemathesis", "run", f"{admin.url}/api/openapi.json"),
        *("--header", f"Authorization: Bearer {admin.token}", "--checks", CHECKS),
        *("--seed", "1", "--max-examples", "8", "--no-shrink", "--request-timeout", "60"),
        *("--phases", "coverage,fuzzing,stateful", "--suppress-health-check", "all"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0
