"""OpenAI's own Python package, given only a base URL and a key."""

import base64

import openai
import pytest

QUESTION = [{"role": "user", "content": "When is the boiler serviced?"}]
GIF = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"


@pytest.fixture
def client(user):
    return openai.OpenAI(
        base_url=f"{user.url}/v1", api_key=user.token, _strict_response_validation=True
    )


def test_the_models_are_listed(client):
    assert [model.id for model in client.models.list()] == [
        "consort",
        "consort-deep",
        "consort-agent",
    ]
    assert client.models.retrieve("consort-deep").owned_by == "consort"


@pytest.mark.parametrize("model", ["consort", "consort-deep"])
def test_an_answer_is_the_same_whole_and_streamed(client, model):
    whole = client.chat.completions.create(model=model, messages=QUESTION)
    answer = whole.choices[0].message.content
    assert "every October" in answer and answer.endswith("- [1] boiler.md\n")

    usage = {"include_usage": True}
    with client.chat.completions.stream(
        model=model, messages=QUESTION, stream_options=usage
    ) as stream:
        streamed = stream.get_final_completion()
    assert (streamed.choices[0].message.content, streamed.choices[0].finish_reason) == (
        answer,
        "stop",
    )
    assert streamed.usage.total_tokens == whole.usage.total_tokens


def test_an_image_is_taken_and_a_broken_one_is_refused(client):
    def ask(image):
        url = f"data:image/gif;base64,{base64.b64encode(image).decode()}"
        parts = [
            {"type": "text", "text": "The boiler?"},
            {"type": "image_url", "image_url": {"url": url}},
        ]
        return client.chat.completions.create(
            model="consort", messages=[{"role": "user", "content": parts}]
        )

    assert ask(GIF).choices[0].finish_reason == "stop"
    with pytest.raises(openai.BadRequestError, match="image"):
        ask(b"not an image")


def test_errors_become_the_packages_own(client):
    with pytest.raises(openai.NotFoundError) as unknown:
        client.chat.completions.create(model="gpt-4", messages=QUESTION)
    with pytest.raises(openai.AuthenticationError) as wrong:
        client.with_options(api_key="wrong").models.list()
    assert (unknown.value.code, wrong.value.code) == ("model_not_found", "invalid_api_key")
