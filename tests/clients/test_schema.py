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
    question = json.dumps({"conversationId": admin.conversation()["id"], "text": "The boiler?"})
    admin.send("POST", "/api/chat", question.encode(), "application/json")
    command = [
        *(Path(sys.executable).parent / "schemathesis", "run", f"{admin.url}/api/openapi.json"),
        *("--header", f"Authorization: Bearer {admin.token}", "--checks", CHECKS),
        *("--seed", "1", "--max-examples", "8", "--no-shrink", "--request-timeout", "60"),
        *("--phases", "coverage,fuzzing,stateful", "--suppress-health-check", "all"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0
