"""Functions that are written, or called, in less usual ways."""

import datetime
import sys
from collections.abc import Iterable

import pytest
from pydantic import Field
from scripted_server import call, calls

import sk_magics as sk


def test_a_pydantic_field_gives_the_default_description_and_bounds(kernel):
    @kernel.add
    def repeat(text: str = Field(description="What to say"), times: int = Field(2, gt=0)) -> str:
        return text * times

    assert (repeat("a"), repeat.tool["function"]["parameters"]["required"]) == ("aa", ["text"])
    assert repeat.parameters[0].description == "What to say"
    with pytest.raises(sk.ArgumentError, match="greater than 0"):
        repeat("a", 0)


def test_a_date_in_digits_is_not_a_unix_time(kernel):
    @kernel.add
    def year(moment: datetime.datetime) -> int:
        return moment.year

    assert (year("20240101"), year(1_700_000_000)) == (2024, 2023)
    with pytest.raises(sk.ArgumentError):
        year("2024")


def test_an_iterable_is_checked_before_the_call(kernel):
    @kernel.add
    def total(numbers: Iterable[int]) -> int:
        return sum(numbers)

    assert (total("[1, 2]"), total(range(3))) == (3, 3)
    with pytest.raises(sk.ArgumentError):
        total(["a"])


def test_a_function_under_a_class_decorator_is_registered(shell, kernel):
    shell.run("%%sknative\nimport numpy\n@numpy.vectorize\ndef twice(x):\n    return 2 * x")
    assert kernel["twice"]([1, 2]).tolist() == [2, 4]


def test_a_tool_that_exits_ends_only_its_own_call(kernel, server):
    async def leave():
        sys.exit(2)

    kernel.add(leave)
    kernel.add(lambda: sys.exit(2), name="stop")
    server.say(calls(call("main-leave"), call("main-stop")), "Sorry")
    (chat := kernel.chat(tools=["main"])).send("Go")
    assert [each["content"] for each in chat.messages[2:4]] == [
        f"Error: main.{name} tried to exit, with 2." for name in ("leave", "stop")
    ]


def test_cached_functions_and_methods_are_registered(shell, kernel):
    method = "class Box:\n    @functools.cache\n    def size(self):\n        return 2"
    shell.run(f"%%sknative\nimport functools\n@functools.cache\ndef one():\n    return 1\n{method}")
    assert (kernel["one"](), kernel["box.size"]()) == (1, 2)
