"""The CloudFront functions, run in Node as the template attaches them."""

import asyncio

import pytest

from harness import processes, routing, template
from harness.edge import Edge


@pytest.fixture(scope="module")
def stack():
    return template.resolved()


def onward(stack, target, **headers):
    async def run():
        edge = await Edge.start()
        try:
            code = routing.behaviour(stack, target.partition("?")[0]).function_code
            return await edge.viewer_request(code, "GET", target, headers, "198.51.100.7")
        finally:
            await processes.end_all()

    return asyncio.run(run())


def request(stack, target):
    result = onward(stack, target)
    return result if isinstance(result, int) else (result.path, result.query)


@pytest.mark.parametrize("path", ["/api/login", "/agents/orchestrator-agent/c"])
def test_a_viewer_cannot_name_its_own_address(stack, path):
    sent = onward(stack, path, **{"host": "example.com", "X-Consort-Address": "forged"}).headers
    assert sent["x-consort-address"] == "198.51.100.7"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/", ("/index.html", "")),
        ("/c/019a-77?tab=files", ("/index.html", "tab=files")),
        ("/v1.2/settings/", ("/index.html", "")),
        ("/favicon.svg", ("/favicon.svg", "")),
    ],
)
def test_the_site_serves_the_app_at_every_route(stack, target, expected):
    assert request(stack, target) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("token=a%2Bb", "token=a%2Bb&conversation=c_1-2"),
        ("", "conversation=c_1-2"),
        ("conversation=x&conversation=y&token=t", "conversation=c_1-2&token=t"),
    ],
)
def test_a_socket_goes_to_the_stage_with_the_conversation_of_its_path(stack, query, expected):
    (stage,) = template.of_type(stack, "AWS::ApiGatewayV2::Stage").values()
    target = f"/agents/orchestrator-agent/c_1-2?{query}"
    assert request(stack, target) == (f"/{stage['StageName']}", expected)


@pytest.mark.parametrize(
    "path",
    ["other/c", "orchestrator-agent/", "orchestrator-agent/c/more", "orchestrator-agent/c&token=x"],
)
def test_any_other_agent_path_is_not_found(stack, path):
    assert request(stack, f"/agents/{path}") == 404
