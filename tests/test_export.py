import dataclasses
import datetime
import enum
import json
import random
import sys
from typing import Literal

import pydantic
import pytest

import sk_magics as sk
from sk_magics.base.errors import SkWarning
from sk_magics.functions.semantic import ToolUse


class Mood(enum.Enum):
    GLAD = "glad"
    SAD = "sad"


@dataclasses.dataclass
class Author:
    name: str
    born: datetime.date | None = None


class Review(pydantic.BaseModel):
    """What a reader thought."""

    stars: int = pydantic.Field(ge=1, le=5, description="Out of five")
    mood: Mood
    authors: list[Author] = pydantic.Field(default_factory=list)


@pytest.fixture
def read_back(kernel, server):
    def read_back():
        kernel.export_skill("writer", "out", overwrite=True)
        other = sk.Kernel(model="test-model", base_url=server.url)
        other.import_skills("out")
        return other

    return read_back


def facts(function):
    parameters = [(each.name, each.description, each.default, type(each.default)) for each in function.parameters]
    attributes = ("qualified_name", "description", "result_description", "settings", "returns", "system", "confirm")
    return [function.template.source, parameters, *(getattr(function, each) for each in attributes)]


def files(folder):
    return {each.relative_to(folder).as_posix(): each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def test_a_function_reads_back_unchanged(kernel, read_back):
    function = kernel.function(
        "Say {{$input}} in {{$tone}} ✓\n",
        description='With "quotes"',
        parameters={"input": "The text"},
        defaults={"tone": "jest"},
        model="gpt-4",
        temperature=0,
        top_p=None,
        stop=["END"],
        extra_body={"top_k": 3},
    ).changed(system="Be brief.", confirm=True, result_description="A line")
    function = kernel.add(function, name="say", skill="writer", metadata={"description": "Writes"})
    other = read_back()
    assert facts(other["writer.say"]) == facts(function)
    assert other.skills["writer"].description == "Writes"


def test_any_prompt_and_default_reads_back_unchanged(kernel, read_back):
    chance = random.Random(7)
    defaults = ["", "3", 3, 0, 2.5, False, None, "null", [], [1, "é"], {"a": {"b": None}}, " a\r\n"]
    for number, default in enumerate(defaults):
        before, after = ("".join(chance.choices('\ufeff\r\n "\\é<a', k=4)) for _ in range(2))
        prompt = before + "{{$input}}{{$b}}" + after
        kernel.function(prompt, f"f{number:02}", "writer", defaults={"input": default, "b": default})
    assert list(map(facts, read_back().functions)) == list(map(facts, kernel.functions))


@pytest.mark.parametrize(
    "returns", [int, bool, list[str], dict[str, float], Literal["a", "b"], int | None, Mood, Review, list[Author]]
)
def test_a_result_type_reads_back(kernel, read_back, returns):
    kernel.function("Rate", "rate", "writer", returns=returns)
    assert facts(read_back()["rate"]) == facts(kernel["rate"])


def test_a_class_that_is_not_there_gets_a_stand_in(kernel, server, read_back, monkeypatch):
    server.default = '{"stars": 4, "mood": "glad", "authors": [{"name": "Ada", "born": "1815-12-10"}]}'
    kernel.function("Rate", "rate", "writer", returns=Review)()
    monkeypatch.delattr(sys.modules[__name__], "Review")
    review = read_back()["rate"]()
    assert (review.stars, review.mood, review.authors[0].born.year) == (4, "glad", 1815)
    assert server.requests[0] == server.requests[1]


def test_tool_use_reads_back_and_is_spelt_out_for_semantic_kernel(kernel, read_back, tmp_path):
    kernel.import_core("math")
    kernel.add(kernel.function("Sum").changed(tools=ToolUse(("math",), "required", 3)), name="sum", skill="writer")
    assert read_back()["sum"].tools == ToolUse(("math",), "required", 3)
    config = json.loads((tmp_path / "out/writer/sum/config.json").read_text())
    assert "math.add" in config["execution_settings"]["default"]["function_choice_behavior"]["functions"]


def test_a_suppressed_parameter_stays_suppressed_and_is_reported(kernel, read_back):
    metadata = {"functions": {"say": {"parameters": {"team": {"suppress": True, "default": "red"}}}}}
    kernel.add(kernel.function("{{$input}} for {{$team}}"), name="say", skill="writer", metadata=metadata)
    with pytest.warns(SkWarning, match="holds the value of its suppressed team"):
        say = read_back()["say"]
    assert say.render("Go")[0]["content"] == "Go for red"
    with pytest.raises(sk.SkError, match="no parameter 'team'"):
        say("Go", team="blue")


def test_native_functions_are_reported(kernel):
    kernel.add(str.upper, name="shout", skill="writer")
    with pytest.raises(sk.SkError, match="no prompt to export"):
        kernel.export_skill("writer", "out")
    kernel.function("a", "a", "writer")
    with pytest.warns(SkWarning, match="stay behind: shout"):
        kernel.export_skill("writer", "out")


def test_nothing_is_overwritten_unasked(shell, kernel, tmp_path):
    kernel.function("a", "a", "writer")
    kernel.function("b", "b", "writer")
    (theirs := tmp_path / "out/Writer/B").mkdir(parents=True)
    (theirs / "skprompt.txt").write_text("theirs")
    (theirs / "notes.md").write_text("notes")
    before = files(tmp_path / "out")
    with pytest.raises(sk.SkError, match="exists, so nothing was written"):
        shell.run("%skexport writer out")
    assert files(tmp_path / "out") == before
    shell.run("%skexport writer out --overwrite")
    assert [(theirs / each).read_text() for each in ("skprompt.txt", "notes.md")] == ["b", "notes"]


def test_a_failed_export_is_undone(kernel, tmp_path):
    kernel.function("old", "a", "writer")
    kernel.export_skill("writer", "out")
    (tmp_path / "out/writer/c").write_text("in the way")
    before = files(tmp_path / "out")
    for name in "abc":
        kernel.function("new", name, "writer")
    with pytest.raises(sk.SkError, match=r"skprompt\.txt"):
        kernel.export_skill("writer", "out", overwrite=True)
    assert files(tmp_path / "out") == before
