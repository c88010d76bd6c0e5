import dataclasses
import datetime
import enum
import json

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

import sk_magics as sk


@pytest.fixture
def kernel(kernel):
    @kernel.add(skill="words")
    def loud(input: str) -> str:
        return input.upper()

    @kernel.add(skill="words")
    def glue(left: str, right: str, between: str = "") -> str:
        return left + between + right

    return kernel


def text(kernel, template, /, *args, **kwargs):
    (message,) = kernel.function(template).render(*args, **kwargs)
    assert message["role"] == "user"
    return message["content"]


@pytest.mark.parametrize(
    ("template", "values", "expected"),
    [
        ("a\r\n {{ $x }} \\n $x", {"x": "1"}, "a\r\n 1 \\n $x"),
        ("{{$Name}} {{$NAME}} {{$2nd}} {{$été}}", {"name": "A", "2nd": "B", "été": "C"}, "A A B C"),
        ('{"k": {"j": {{$x}}}}', {"x": 0}, '{"k": {"j": 0}}'),
        ("{{{$x}}} {{}} {{ }} }} {{ {{$x}}", {"x": "1"}, "{1} {{}} {{ }} }} {{ 1"),
        ("{{$x}} {{ don't {{$x}}", {"x": "1"}, "1 {{ don't {{$x}}"),
        ("""{{ '{{$x}}' }}{{ "a\\"b\\\\ \\n" }}""", {}, '{{$x}}a"b\\ \\n'),
        ("{{words.loud}} {{Words.LOUD 'b}}'}} {{loud $input}}", {"input": "a"}, "A B}} A"),
        ("{{words.glue 'a' right = $n BETWEEN=' '}}", {"n": 7}, "a 7"),
        ("{{glue left=$right right=$left}}", {"left": "L", "right": "R"}, "RL"),
        ("{{glue 'a'}}{{$between}}", {"right": "b", "between": "-"}, "a-b-"),
        ("<message>no role</message> <b>&amp;", {}, "<message>no role</message> <b>&amp;"),
    ],
)
def test_rendering(kernel, template, values, expected):
    assert text(kernel, template, **values) == expected


@pytest.mark.parametrize(
    "block",
    ["$", "$a-b", "$a $b", "$a | b", "'a' 'b'", "'a'b", "#each x", "a.b.c", "x='a'", "f word", "f $a $b",
     "f a='1' A='2'", "f a='1' '2'", "f a=", "f'a'"],
)  # fmt: skip
def test_bad_syntax_fails_when_the_function_is_made(kernel, block):
    with pytest.raises(sk.TemplateError, match=r"Line 2, column \d+"):
        kernel.function(f"first\nsecond {{{{{block}}}}}")


def test_a_syntax_error_points_at_its_place(kernel):
    with pytest.raises(sk.TemplateError) as raised:
        kernel.function("Hello\n  {{words.loud city}}")
    assert str(raised.value) == (
        "Line 2, column 16: write $city for a variable, or 'city' for text.\n"
        "    {{words.loud city}}\n                 ^"
    )


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{words.lound 'a'}}", "Did you mean 'words.loud'"),
        ("{{city}}", r"write \{\{\$city\}\}"),
        ("{{loud 'a' input='b'}}", "twice"),
        ("{{glue 'a' right='b' betwen='c'}}", "Did you mean 'between'"),
    ],
)
def test_a_bad_call_fails_before_any_call_runs(kernel, template, message):
    ran = []
    kernel.add(lambda: ran.append(1), name="note")
    with pytest.raises(sk.TemplateError, match=message):
        kernel.function("{{note}}" + template).render()
    assert ran == []


def test_messages(kernel):
    function = kernel.function(
        "Intro\n<message role='SYSTEM'>\n  Be {{$tone}}\n</message>\n\n<message role=\"{{$who}}\">"
        "<message>x</message></message> {{$tail}}\n"
    )
    assert function.render(tone=" kind ", who="assistant", tail="End") == [
        {"role": "user", "content": "Intro"},
        {"role": "system", "content": "Be  kind "},
        {"role": "assistant", "content": "<message>x</message>"},
        {"role": "user", "content": "End"},
    ]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ('\n<message role="user">hi', "Line 2, column 1: this message is never closed"),
        ('<message role="user">a<message role="user">b</message>', "not closed"),
        ('{{$x}} <message role="sytem">a</message>', "column 8: 'sytem' is not a role.*Did you mean 'system'"),
    ],
)
def test_broken_messages_are_errors(kernel, template, message):
    with pytest.raises(sk.TemplateError, match=message):
        kernel.function(template)


MARKUP = st.sampled_from(
    ["{{", "}}", "$x", " ", "'", '"', "\\", "f", ".", "=", "</message>", '<message role="user">', "\n", "&lt;", "\0"]
)


@given(value=st.lists(MARKUP | st.text(max_size=3)).map("".join))
def test_a_value_is_never_parsed_or_altered(value):
    kernel = sk.Kernel()
    kernel.add(lambda input: input, name="same")
    function = kernel.function('<message role="system">S</message><message role="user"> {{$x}}|{{same $x}} </message>')
    assert function.render(value) == [
        {"role": "system", "content": "S"},
        {"role": "user", "content": f"{value}|{value}"},
    ]


@given(template=st.lists(MARKUP, min_size=1).map("".join))
def test_any_template_renders_or_raises_our_own_error(template):
    try:
        function = sk.Kernel().function(template)
        messages = function.render(**{each.name: "user" for each in function.parameters})
    except sk.TemplateError:
        return
    assert all(isinstance(message["content"], str) for message in messages)


@pytest.mark.parametrize("piece", ["{{", "{{ '", "{{'a'", "<message a='b' ", "<message ", "{", '{{"\\', "<message> "])
def test_huge_broken_templates_stay_text(kernel, piece):
    template = piece * 100_000
    assert text(kernel, template) == template


def test_a_template_past_the_limit_is_refused(kernel):
    with pytest.raises(sk.TemplateError, match="5,000,000 characters"):
        kernel.function("a" * 5_000_001)


def test_a_called_function_gets_the_object_itself(kernel):
    kernel.add(lambda numbers: sum(numbers), name="total")
    assert text(kernel, "{{total $xs}} of {{$xs}}", [1, 2]) == "3 of [1, 2]"


def test_records_are_inserted_as_json(kernel):
    class Size(enum.Enum):
        BIG = "big"

    class Owner(BaseModel):
        name: str

    @dataclasses.dataclass
    class Box:
        size: Size
        packed: datetime.date
        owner: Owner
        tags: set

    inserted = text(kernel, "{{$input}}", [Box(Size.BIG, datetime.date(2020, 1, 2), Owner(name="Zoë <&>"), {"b", "a"})])
    assert json.loads(inserted) == [
        {"size": "big", "packed": "2020-01-02", "owner": {"name": "Zoë <&>"}, "tags": ["a", "b"]}
    ]
    assert "Zoë <&>" in inserted


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_inserted_whole(kernel, library):
    frame = library.DataFrame({"n": range(500), "note": ["a, long " * 20] * 499 + [None]})
    lines = text(kernel, "{{$input}}", frame).splitlines()
    assert (len(lines), lines[0], lines[1], lines[-1]) == (501, "n,note", f'0,"{"a, long " * 20}"', "499,")


def test_a_frames_labels_are_kept(kernel):
    totals = pd.DataFrame({"city": ["Oslo", "Oslo", "Rome"], "n": [1, 2, 3]}).groupby("city").n.sum()
    assert text(kernel, "{{$input}}", totals) == "city,n\nOslo,3\nRome,3\n"


def test_render_sends_nothing_and_says_what_ran(kernel, server):
    kernel.function("Summarize {{$input}}", name="summarize")
    with pytest.warns(sk.SkWarning, match="did not run main.summarize"):
        preview = kernel.function("{{loud}} {{summarize}}").render("a")
    assert preview == [{"role": "user", "content": "A [the result of main.summarize]"}]
    assert (preview.ran, preview.not_run, server.requests) == (["words.loud"], ["main.summarize"], [])
