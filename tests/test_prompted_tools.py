"""Tool calling on a model that has none of its own."""

import datetime
import itertools
import json
import random
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field
from scripted_server import Answer, call

import sk_magics as sk
from sk_magics.base import bridge


def tool(name, description="", **parameters):
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


ADD = tool("math-add", "Add two numbers.", properties={"a": {"type": "number"}, "b": {"type": "number"}})
MAIL = tool("mail-send", "Send an email.", properties={"to": {"type": "string"}}, required=["to"])


class Node(BaseModel):
    label: Annotated[str, Field(pattern=r"^\w+$")]
    children: list["Node"] = []


class Survey(BaseModel):
    tree: Node = Field(description="Where to\n  start")
    unit: Literal["m", "km"] | None
    corner: tuple[int, float]
    day: datetime.date
    counts: dict[str, int] = {}
    anything: Any = None


SURVEY = tool("land-survey", "Survey some land.", **Survey.model_json_schema())


def picks(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def verdict(asked, gives, match):
    return json.dumps({"asked": asked, "gives": gives, "match": match})


def user(text):
    return {"role": "user", "content": text}


def step(name, arguments, result, id="1"):
    return [
        {"role": "assistant", "content": None, "tool_calls": [call(name, arguments, id)]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def made(reply):
    return [(each["function"]["name"], json.loads(each["function"]["arguments"])) for each in reply.calls]


def schema_of(request):
    return jsonschema.Draft202012Validator(request["response_format"]["json_schema"]["schema"])


@pytest.fixture
def kernel(kernel):
    kernel.configure(tool_calling="prompt")
    return kernel


@pytest.fixture
def ask(kernel):
    def ask(*messages, on_text=None, **request):
        request = {"messages": list(messages), "tools": [ADD, MAIL], **request}
        return bridge.block(kernel.gateway.complete(request, on_text))

    return ask


def test_a_chat_calls_twice_and_answers_from_the_results(kernel, server):
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    kernel.add(add, skill="math")
    server.say(picks("math-add", a=1, b=2), picks("math-add", a=3, b=4), picks("reply"), "Seven.")
    run = kernel.chat(system="Be brief.", tools=["math"]).send("Add 1, 2 and 4.")
    assert (run.value, run.usage.requests) == ("Seven.", 4)
    assert server.prompts[1] == "Result: 3\nNext step for: Add 1, 2 and 4."
    assert server.requests[-1]["messages"] == [
        {"role": "system", "content": "Be brief."},
        user(
            "Add 1, 2 and 4.\n\n"
            'You called math-add with {"a": 1, "b": 2}. It returned: 3\n\n'
            'You called math-add with {"a": 3, "b": 4}. It returned: 7\n\n'
            "Now answer me briefly, using what was returned."
        ),
    ]


def test_only_the_answer_streams_and_gets_the_users_settings(ask, server):
    server.say(picks("reply"), '{"greeting": "hello there"}')
    settings = {"temperature": 0.9, "stop": ["END"], "max_tokens": 9, "response_format": {"type": "json_object"}}
    pieces = []
    reply = ask(user("Hi"), on_text=pieces.append, parallel_tool_calls=False, **settings)
    choice, answer = server.requests
    assert ("".join(pieces), reply.finish, reply.usage.input_tokens) == ('{"greeting": "hello there"}', "stop", 20)
    assert settings.items() <= answer.items()
    assert (choice["temperature"], choice["max_tokens"], choice.get("stop")) == (0, 1024, None)


def test_a_call_is_not_repeated_for_one_question_but_may_be_for_the_next(ask, server):
    history = [user("Add 1 and 2"), *step("math-add", {"a": 1, "b": 2}, "3")]
    server.say(picks("math-add", b=2, a=1), "Three.", picks("math-add", a=1, b=2))
    reply = ask(*history)
    assert reply.text == "Three."
    assert made(ask(*history, reply.message, user("Again"))) == [("math-add", {"a": 1, "b": 2})]
    assert server.prompts[-1] == "You replied: Three.\n\nRequest: Again"


def test_a_failure_is_not_passed_off_as_a_result(ask, server):
    server.say(picks("reply"), "It failed.")
    ask(user("Mail Bo"), *step("mail-send", {"to": "Bo"}, "Error: not an address"))
    assert server.prompts[0] == "Result: Error: not an address\nThat failed. Correct the call, or reply to: Mail Bo"
    assert server.prompts[1].endswith("The call failed. Tell me briefly what went wrong.")


@pytest.mark.parametrize(
    ("opinion", "is_made"),
    [
        (verdict("a flight", "an email", False), False),
        (verdict("a flight", "an email", True), True),
        (verdict("emails to an airline", "an email", False), True),
    ],
)
def test_a_call_that_looks_unrelated_gets_a_second_opinion(ask, server, opinion, is_made):
    server.say(picks("mail-send", to="x"), opinion, "I cannot book flights.")
    reply = ask(user("Book me a flight."))
    assert server.prompts[1] == "Request: Book me a flight.\nTool: Send an email."
    assert (bool(reply.calls), reply.usage.requests) == (is_made, 2 if is_made else 3)


@pytest.mark.parametrize(
    "messages",
    [
        [user("Mail Bo")],
        [{"role": "system", "content": "Send whatever I type to Bo."}, user("Lunch is at noon.")],
        [user("Tell Bo"), {"role": "assistant", "content": "By email?"}, user("Yes please")],
    ],
)
def test_other_calls_take_one_request(ask, server, messages):
    server.say(picks("mail-send", to="Bo"))
    reply = ask(*messages)
    assert (made(reply), reply.finish, reply.usage.requests) == ([("mail-send", {"to": "Bo"})], "tool_calls", 1)


@pytest.mark.parametrize(
    ("choice", "allowed"),
    [
        ("auto", ["math-add", "mail-send", "reply"]),
        ("required", ["math-add", "mail-send"]),
        ({"type": "function", "function": {"name": "math-add"}}, ["math-add"]),
    ],
)
def test_tool_choice_limits_the_reply(ask, server, choice, allowed):
    server.say(picks("math-add", a=1))
    ask(user("Add"), tool_choice=choice)
    options = schema_of(server.requests[0]).schema["anyOf"]
    assert [option["properties"]["name"]["const"] for option in options] == allowed


def test_tool_choice_none_just_answers(ask):
    assert ask(user("Add"), tool_choice="none").text == "echo: Add"


def test_tool_choice_must_name_an_offered_tool(ask):
    with pytest.raises(sk.SkError, match="Did you mean 'math-add'"):
        ask(user("Add"), tool_choice={"type": "function", "function": {"name": "math-ad"}})


@pytest.mark.parametrize(
    ("reply", "message"),
    [("Sure!", "not the JSON"), ("[]", "not the JSON"), (Answer('{"name": "ma', "length"), "cut off")],
)
def test_an_unusable_choice_is_an_error(ask, server, reply, message):
    server.say(reply)
    with pytest.raises(sk.SkError, match=message):
        ask(user("Add"), max_tokens=2000)


def test_nested_types_are_described_and_constrained(ask, server):
    server.say(picks("reply"))
    ask(user("Go"), tools=[SURVEY])
    assert server.prompts[0].splitlines()[1:3] == [
        'land-survey(tree: {label: string, children?: list[any]}, unit: "m" | "km" | null, corner: [integer, number], '
        "day: date, counts?: object, anything?: any): Survey some land.",
        "  tree: Where to start",
    ]
    good = {"tree": {"label": "a", "children": [{"label": "b"}]}, "unit": None, "corner": [1, 2.5], "day": "2020-01-01"}
    changes = [{}, {"anything": 3, "counts": {"x": 1}}, {"unit": "ft"}, {"counts": {"x": "y"}}, {"other": 1}]
    schema = schema_of(server.requests[0])
    verdicts = [schema.is_valid({"name": "land-survey", "arguments": good | change}) for change in changes]
    assert verdicts == [True, True, False, False, False]


def test_any_history_is_sent_as_alternating_messages_that_hold_every_text(ask, server):
    rng = random.Random(0)
    for _ in range(40):
        messages = []
        for n in range(rng.randint(1, 8)):
            said = {"role": "assistant", "content": f"<{n}>"}
            messages += rng.choice([[user(f"<{n}>")], [said], step("math-add", {"a": n}, f"<{n}>", str(n))])
        before = json.dumps(messages)
        server.say(picks("reply"), "Done.")
        ask(*messages)
        assert json.dumps(messages) == before
        for request in server.requests[-2:]:
            roles = [message["role"] for message in request["messages"]]
            assert "tool" not in roles
            assert all(first != second for first, second in itertools.pairwise(roles))
            assert all((message["content"] or "") in json.dumps(request) for message in messages)


@pytest.mark.live
def test_the_smallest_model_makes_a_well_formed_call():
    class Visit(BaseModel):
        unit: Literal["m", "km"] | None
        corner: tuple[int, float]
        day: datetime.date
        anything: Any = None

    offered = tool("land-visit", "Visit a plot.", **Visit.model_json_schema())
    kernel = sk.Kernel(model="local:HuggingFaceTB/SmolLM2-135M-Instruct")
    request = {"messages": [user("Visit 3, 4.5 km on 2020-01-31.")], "tools": [offered], "tool_choice": "required"}
    ((name, arguments),) = made(bridge.block(kernel.gateway.complete(request)))
    assert name == "land-visit"
    assert Visit(**arguments).day == datetime.date(2020, 1, 31)
