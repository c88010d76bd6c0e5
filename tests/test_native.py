import asyncio
import dataclasses
import datetime
import enum
import functools
import math
import re
import sqlite3
import statistics
import textwrap
import threading
import types
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel

import sk_magics as sk


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Order:
    item: str
    amount: int = 1


class Address(TypedDict):
    street: str
    floor: NotRequired[int]


class Person(BaseModel):
    born: datetime.date


def typed(kernel, hint):
    def same(value):
        return value

    same.__annotations__["value"] = hint
    return kernel.add(same)


def names(kernel):
    return sorted(each.qualified_name for each in kernel.functions)


@pytest.mark.parametrize(
    ("hint", "given", "expected"),
    [
        (bool, "false", False),
        (int, "12", 12),
        (str, 4, "4"),
        (int | str, "007", "007"),
        (int | str, 7, 7),
        (int | None, None, None),
        (datetime.date, "2020-02-03", datetime.date(2020, 2, 3)),
        (Colour, "red", Colour.RED),
        (Path, "a/b", Path("a/b")),
        (list[Order], [{"item": "tea", "amount": "2"}], [Order("tea", 2)]),
        (list[int], "[1, 2]", [1, 2]),
        (dict[str, float], {"a": "1.5"}, {"a": 1.5}),
        (list[Address] | None, [{"street": "High", "floor": "3"}], [{"street": "High", "floor": 3}]),
        (Person, {"born": "1990-01-01"}, Person(born=datetime.date(1990, 1, 1))),
        ("list[Order]", [{"item": "tea"}], [Order("tea")]),
        ("OnlyForTypeCheckers", 5, 5),
    ],
)
def test_arguments_are_coerced(kernel, hint, given, expected):
    result = typed(kernel, hint)(given)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("hint", "given"),
    [
        (bool, "maybe"),
        (int, 1.5),
        (int, "1, 2"),
        (Literal["a"], "b"),
        (Order, {}),
        (Address, {}),
        (threading.Event, 1),
        (str, None),
    ],
)
def test_a_bad_value_is_an_error_before_the_function_runs(kernel, hint, given):
    with pytest.raises(sk.ArgumentError, match=r"main\.same did not run\. Bad value for value"):
        typed(kernel, hint)(given)


def test_the_schema_comes_from_hints_and_docstring(kernel):
    @kernel.add(skill="shop")
    def ship(orders: list[Order], code: int | str, notes: list, when: Annotated[str, "The day"] = "today", limit=10):
        """Ship some orders.

        Args:
            orders: What to
                ship.

        Returns:
            A receipt.
        """

    order = {
        "type": "object",
        "required": ["item"],
        "properties": {"item": {"type": "string"}, "amount": {"type": "integer", "default": 1}},
    }
    assert ship.tool["function"] == {
        "name": "shop-ship",
        "description": "Ship some orders. Returns: A receipt.",
        "strict": False,
        "parameters": {
            "type": "object",
            "required": ["orders", "code", "notes"],
            "properties": {
                "orders": {"type": "array", "items": order, "description": "What to ship."},
                "code": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
                "notes": {"type": "array", "items": {}},
                "when": {"type": "string", "description": "The day", "default": "today"},
                "limit": {"type": "integer", "default": 10},
            },
        },
    }


def test_wire_names_are_legal_distinct_and_stable(kernel):
    wire = [kernel.add(lambda: 1, name=name).wire_name for name in ("größe", "grüße", "x" * 70, "x" * 71, "größe")]
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in wire)
    assert len(set(wire)) == 4


class Base:
    def inherited(self):
        return "inherited"


class Tools(Base):
    """Some tools."""

    def __init__(self):
        self.calls = 0

    def count(self):
        self.calls += 1
        return self.calls

    async def later(self):
        async with asyncio.timeout(5):
            await asyncio.sleep(0)
        return "later"

    @classmethod
    def kind(cls):
        return cls.__name__

    @staticmethod
    @functools.cache
    def nothing():
        return None

    @property
    def trap(self):
        raise AssertionError("a property was read")

    def _private(self):
        pass


def test_an_instances_public_methods_become_functions(kernel):
    tools = Tools()
    skill = kernel.add(tools)
    assert {each.name: each() for each in skill} == {
        "inherited": "inherited",
        "count": 1,
        "later": "later",
        "kind": "Tools",
        "nothing": None,
    }
    assert (tools.calls, kernel.skills["Tools"].description) == (1, "Some tools.")


def test_registering_runs_none_of_an_instances_code(kernel):
    class Wary:
        def __getattribute__(self, name):
            raise AssertionError(f"{name} was read")

        def hello(self):
            return "hello"

    kernel.add(Wary(), skill="wary")
    assert kernel["wary.hello"]() == "hello"


def test_a_class_is_built_and_stays_a_class(kernel):
    assert kernel.add(skill="t", only=["COUNT"])(Tools) is Tools
    assert (names(kernel), kernel["t.count"]()) == (["t.count"], 1)
    with pytest.raises(sk.ArgumentError, match="data type"):
        kernel.add(Order)
    with pytest.raises(sk.SkError, match="Did you mean 'count'"):
        kernel.add(Tools, exclude=["cuont"])


def test_a_module_gives_its_own_functions_and_classes(kernel):
    module = types.ModuleType("shop")
    source = """
        import dataclasses
        from os.path import join
        def price(item: str): return 3
        def _hidden(): pass
        class Till:
            def total(self): return 9
        class Safe:
            def __init__(self, code): pass
            def open(self): pass
        @dataclasses.dataclass
        class Receipt:
            def __post_init__(self): raise AssertionError
            def text(self): pass
    """
    exec(textwrap.dedent(source), vars(module))
    with pytest.warns(sk.SkWarning, match=r"Safe: it needs arguments(?s:.*)Receipt: it is a data type"):
        kernel.add(module)
    assert names(kernel) == ["Till.total", "shop.price"]
    kernel.add(module, only=["total"])
    assert names(kernel) == ["Till.total"]


@pytest.mark.filterwarnings("ignore::sk_magics.SkWarning")
def test_the_standard_library(kernel):
    for module in (math, statistics, textwrap):
        kernel.add(module)
    assert kernel["math.sqrt"](x=16) == 4
    assert kernel["statistics.mean"]([1, 3]) == 2
    assert kernel["textwrap.shorten"]("one two three", width=10) == "one [...]"


def test_starred_parameters_and_generators(kernel):
    @kernel.add
    def scaled(factor: int, /, *numbers: int, offset: int = 0, **ignored):
        yield from (factor * each + offset for each in numbers)

    assert scaled(2, "1", 2) == scaled(factor=2, numbers=[1, 2]) == [2, 4]


def test_semantic_kernels_decorator_keeps_its_name_and_description(kernel):
    class Lights:
        def flip(self, on: Annotated[bool, "The new state"]):
            return on

        flip.__kernel_function_name__, flip.__kernel_function_description__ = "Switch", "Turn the light on or off"

    (function,) = kernel.add(Lights())
    assert (function.name, function.description, function.parameters[0].description) == (
        "Switch",
        "Turn the light on or off",
        "The new state",
    )


def test_adding_again_replaces(kernel):
    for version in range(3):
        kernel.add(type("Box", (), {f"only_{version}": lambda self: 0, "same": lambda self, v=version: v}))
    assert (names(kernel), kernel["box.same"]()) == (["Box.only_2", "Box.same"], 2)


def test_an_ambiguous_name_is_an_error(kernel):
    kernel.add(len, skill="a")
    kernel.add(len, skill="b")
    with pytest.raises(sk.SkError, match=r"could be a\.len or b\.len"):
        kernel["len"]


def test_the_users_exception_keeps_its_type_and_traceback(kernel):
    @kernel.add
    def divide(a: int):
        return 1 / a

    with pytest.raises(ZeroDivisionError) as raised:
        divide(0)
    assert [each.name for each in raised.traceback][-4:] == ["__call__", "block", "result", "divide"]
    assert "return 1 / a" in kernel.traces[-1].root.traceback


def test_sync_functions_run_on_the_callers_thread_and_may_nest(kernel):
    database = sqlite3.connect(":memory:")
    inner = kernel.function("Inner {{$input}}")
    kernel.add(lambda: inner(database.execute("select 7").fetchone()[0]), name="query")
    outer = kernel.function("{{query}}")
    assert outer() == asyncio.run(outer.acall()) == "echo: echo: Inner 7"
    assert [span.kind for span in kernel.traces[-1].spans] == ["semantic", "native", "semantic", "model", "model"]
    database.close()


def test_async_functions_are_told_to_await(kernel):
    prompt = kernel.function("{{$input}}")

    @kernel.add
    async def wrong():
        return prompt("a")

    @kernel.add
    async def right():
        return await prompt.acall("a")

    assert right() == asyncio.run(right.acall()) == "echo: a"
    with pytest.raises(sk.SkError, match=r"await fn\.acall"):
        wrong()


def test_a_future_of_the_callers_loop_works_under_await_only(kernel):
    async def main():
        future = asyncio.get_running_loop().create_future()

        @kernel.add
        async def read():
            return await future

        with pytest.raises(sk.SkError, match="with `await`"):
            read()
        asyncio.get_running_loop().call_soon(future.set_result, 5)
        return await read.acall()

    assert asyncio.run(main()) == 5


def test_runaway_recursion_is_stopped(kernel):
    @kernel.add
    def forever():
        return forever()

    with pytest.raises(sk.SkError, match=r"main\.forever → main\.forever"):
        forever()
