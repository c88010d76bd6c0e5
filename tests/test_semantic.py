import asyncio
import dataclasses
import datetime
import enum
import inspect
import pickle
from typing import Literal

import pytest
from pydantic import BaseModel, Field
from scripted_server import Answer, call, calls

import sk_magics as sk


def test_call_acall_and_stream(kernel, server):
    greet = kernel.function("Greet {{$input}}", name="greet", skill="social", temperature=0)
    assert greet("Ada") == asyncio.run(greet.acall(input="Ada")) == "echo: Greet Ada"
    assert list(greet.stream("Ada")) == ["echo:", " Greet", " Ada"]
    assert server.requests[0] == {
        "model": "test-model",
        "temperature": 0,
        "messages": [{"role": "user", "content": "Greet Ada"}],
    }
    assert kernel["Social.GREET"] is kernel["greet"] is greet


def test_parameters_are_input_then_first_use_then_what_callees_need(kernel):
    function = kernel.function(
        "{{$b}} {{later $a}} {{$INPUT}}", description="Mix", parameters={"b": "The base"}, defaults={"b": "x"}
    )
    assert str(inspect.signature(function)) == "(input, b='x', *, a) -> str"
    kernel.add(lambda first, second, third=3: "", name="later")
    assert [each.name for each in function.parameters] == ["input", "b", "a", "second"]
    assert inspect.getdoc(function).startswith("Mix\n\nArgs:\n    b: The base\n\nPrompt:")


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        (["a"], {}, "missing a value for 'language'"),
        (["a"], {"langauge": "fr"}, "no parameter 'langauge'. Did you mean 'language'"),
        (["a", "b", "c"], {}, "was given 3 arguments"),
        (["a", "b"], {"INPUT": "c"}, "twice"),
        (["a", "b"], {"temperature": 9}, "temperature must be a number from 0 to 2"),
    ],
)
def test_bad_arguments_send_nothing(kernel, server, args, kwargs, message):
    with pytest.raises(sk.ArgumentError, match=message):
        kernel.function("{{$input}} in {{$language}}")(*args, **kwargs)
    assert server.requests == []


def test_settings_layer_and_zero_is_a_value(kernel, server):
    kernel.configure(temperature=0.9, seed=1)
    function = kernel.function("{{$input}}", max_tokens=20)
    function("a")
    function("a", temperature=0, seed=None)
    function.using(model="other")("a")
    sent = [{name: value for name, value in request.items() if name != "messages"} for request in server.requests]
    assert sent == [
        {"model": "test-model", "temperature": 0.9, "seed": 1, "max_tokens": 20},
        {"model": "test-model", "temperature": 0, "max_tokens": 20},
        {"model": "other", "temperature": 0.9, "seed": 1, "max_tokens": 20},
    ]
    with pytest.raises(sk.ArgumentError, match="Did you mean 'temperature'"):
        kernel.function("a", temprature=0)


def test_prompts_that_call_each_other_stop_with_the_chain_named(kernel):
    kernel.function("{{pong $input}}", name="ping")
    kernel.function("{{ping $input}}", name="pong")
    with pytest.raises(sk.SkError, match=r"main\.ping → main\.pong → main\.ping"):
        kernel["ping"]("a")


def test_a_prompt_with_tools_runs_the_loop_and_is_not_offered_itself(kernel, server):
    kernel.add(lambda: 42, name="answer")
    ask = kernel.function("{{$input}}", name="ask", tools=["main"])
    server.say(calls(call("main-answer")))
    assert ask("Well?") == "echo: 42"
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["main-answer"]


class Mood(enum.Enum):
    GLAD = "glad"
    SAD = "sad"


@dataclasses.dataclass
class Place:
    city: str
    people: int | None = None


class Tree(BaseModel):
    height: int = Field(gt=0)
    branches: list["Tree"]


@pytest.mark.parametrize(
    ("returns", "reply", "expected"),
    [
        (int, '{"value": 3}', 3),
        (int, "3", 3),
        (bool, '{"value": false}', False),
        (Literal["a", "b"], '```json\n{"value": "b"}\n``` Anything else?', "b"),
        (Mood, '{"value": "sad"}', Mood.SAD),
        (list[Place], '{"value": [{"city": "Oslo", "people": null}]}', [Place("Oslo")]),
        (Place, 'Sure: {"city": "Oslo", "people": 7} Enjoy!', Place("Oslo", 7)),
        (
            Tree,
            '{"height": 2, "branches": [{"height": 1, "branches": []}]}',
            Tree(height=2, branches=[Tree(height=1, branches=[])]),
        ),
        (dict[str, int], '{"value": 1}', {"value": 1}),
    ],
)
def test_typed_results(kernel, server, returns, reply, expected):
    server.say(reply)
    result = kernel.function("{{$input}}", returns=returns)("a")
    assert (result, type(result)) == (expected, type(expected))
    assert server.requests[0]["response_format"]["json_schema"]["schema"]["type"] == "object"


def test_a_record_is_requested_as_itself_and_strictly(kernel, server):
    server.say('{"city": "Oslo", "people": 1}', "{}")
    kernel.function("a", returns=Place)()
    kernel.function("a", returns=dict[str, int])()
    assert server.requests[0]["response_format"]["json_schema"] == {
        "name": "result",
        "strict": True,
        "schema": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "people": {"anyOf": [{"type": "integer"}, {"type": "null"}]}},
            "required": ["city", "people"],
            "additionalProperties": False,
        },
    }
    assert server.requests[1]["response_format"]["json_schema"]["strict"] is False


def test_a_bad_typed_reply_is_repaired_a_bounded_number_of_times(kernel, server):
    number = kernel.function("{{$input}}", returns=int)
    server.say('{"value": "many"}', '{"value": 4}')
    assert number("a") == 4
    assert "'many' is not a valid int" in server.prompts[1]
    server.default = "no idea"
    with pytest.raises(sk.ReplyError, match="It wrote: no idea") as raised:
        number("a")
    assert (raised.value.raw, len(server.requests)) == ("no idea", 5)


def test_a_type_with_no_json_form_is_refused(kernel):
    with pytest.raises(sk.ArgumentError, match="cannot be asked for Kernel"):
        kernel.function("a", returns=sk.Kernel)


def test_every_call_leaves_a_nested_trace(kernel, server):
    kernel.add(str.upper, name="loud")
    server.say(Answer("B", extra={"reasoning_content": "Hmm"}))
    assert kernel.function("Say {{loud $input}}", name="say")("a") == "B"
    say, loud, model = kernel.traces[-1].spans
    assert (say.inputs, say.output, say.children) == ({"input": "a"}, "B", [loud, model])
    assert model.inputs["messages"] == [{"role": "user", "content": "Say A"}]
    assert model.output["reasoning_content"] == "Hmm"
    assert say.usage == sk.Usage(1, 10, 5, None)
    assert say.seconds >= model.seconds > 0


def test_traces_are_bounded_and_keep_their_own_copies(kernel):
    same = kernel.add(lambda value: value, name="same")
    for _ in range(250):
        same("x" * 100_000)
    same(items := [1])
    items.append(2)
    assert len(kernel.traces) == 200
    assert len(kernel.traces[0].root.output) < 21_000
    assert kernel.traces[-1].root.inputs == {"value": [1]}


def test_a_pickle_has_the_callees_and_no_key(server):
    kernel = sk.Kernel("m", server.url, api_key="marker-key")
    kernel.function("Inner {{$input}}", name="inner")
    kernel.add(lambda: None, name="unpicklable")
    pickled = pickle.dumps(kernel.function("Outer {{inner}}", name="outer"))
    assert b"marker-key" not in pickled
    assert pickle.loads(pickled)("a") == "echo: Outer echo: Inner a"


@pytest.mark.parametrize(
    ("returns", "reply"),
    [(int, "1,234"), (int, "12 or 13"), (float, "1.5 million"), (bool, "true or false"), (list[int], "See [1]: [4]")],
)
def test_the_start_of_a_reply_is_not_taken_for_the_answer(kernel, server, returns, reply):
    server.default = lambda request: reply
    with pytest.raises(sk.ReplyError):
        kernel.function("Hi", returns=returns)()


def test_a_bare_answer_is_read_as_its_type(kernel, server):
    server.say("1", "2024-05-01")
    assert kernel.function("Hi", returns=Literal["1", "2"])() == "1"
    assert kernel.function("Hi", returns=datetime.date)() == datetime.date(2024, 5, 1)


def test_a_repair_repeats_no_tool_call(kernel, server):
    orders = []
    kernel.add(lambda: orders.append(1), name="order")
    server.say(calls(call("main-order")), "Ordered!", "1")
    assert kernel.function("Order one", tools=["order"], returns=int)() == 1
    roles = [each["role"] for each in server.requests[-1]["messages"]]
    assert (orders, roles) == ([1], ["user", "assistant", "tool", "assistant", "user"])


def test_a_call_in_place_of_an_answer_is_an_error(kernel, server):
    server.say(calls(call("main-order")))
    with pytest.raises(sk.ReplyError, match="offered none"):
        kernel.function("Hi")()
