"""The CloudFront functions, run in Node as the template attaches them."""

import asyncio

import pytest

from harness import processes, routing, template
from harness.edge import Edge


@pytest.fixture(scope="module")
def stack():
    return template.resolved()


def request(stack, target):
    async def run():
        path, _, query = target.partition("?")
        edge = await Edge.start()
        try:
            code = routing.behaviour(stack, path).function_code
            return await edge.viewer_request(code, "GET", path, query, {})
        finally:
            await processes.end_all()

    return asyncio.run(run())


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
