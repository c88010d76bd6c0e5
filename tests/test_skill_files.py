import json
import os
import random
import warnings

import nbformat
import pytest
from scripted_server import call, calls

from sk_magics import SkError
from sk_magics.base.errors import SkWarning

SETTINGS = {"max_tokens": 60, "temperature": 0.5, "stop_sequences": ["END"]}
PROMPT = "Greet {{$INPUT}}\nin {{$style}} style.\n"


def variables(key):
    return [{"name": "input", "description": "Who", key: ""}, {"name": "Style", key: "plain"}]


SHAPES = {
    "2023": {
        "type": "completion",
        "completion": SETTINGS,
        "default_backends": ["text-davinci-003"],
        "input": {"parameters": variables("defaultValue")},
    },
    "beta": {"models": [SETTINGS], "input": {"parameters": variables("defaultValue")}},
    "rc1": {"execution_settings": [SETTINGS], "input_parameters": variables("default_value")},
    "rc3": {"execution_settings": [SETTINGS], "input_variables": variables("default")},
    "today": {
        "execution_settings": {"gpt-4": {"model_id": "gpt-4", "temperature": 2}, "default": SETTINGS},
        "input_variables": variables("default"),
    },
}
REQUEST = {
    "model": "test-model",
    "messages": [{"role": "user", "content": "Greet Ada\nin plain style.\n"}],
    "max_tokens": 60,
    "temperature": 0.5,
    "stop": ["END"],
}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(kernel, write):
    def load(config, prompt=PROMPT):
        write("lib/Fun/Greet/config.json", config)
        write("lib/Fun/Greet/skprompt.txt", prompt)
        kernel.import_skills("lib")
        return kernel["Fun.Greet"]

    return load


def names(kernel):
    return [each.qualified_name for each in kernel.functions]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_config_makes_the_same_request(load, server, shape):
    greet = load({"schema": 1, "description": "Greets", **SHAPES[shape]})
    greet("Ada")
    assert server.requests == [REQUEST]
    assert (greet.description, greet.parameters[0].description) == ("Greets", "Who")
    with pytest.raises(SkError, match="missing a value for 'input'"):
        greet()


def test_how_a_file_was_saved_or_typed_changes_nothing(load, server):
    chance = random.Random(4)

    def respelt(value):
        if isinstance(value, dict):
            styles = (str, str.upper, lambda key: key.title().replace("_", ""))
            return {chance.choice(styles)(key): respelt(each) for key, each in value.items()}
        return [respelt(each) for each in value] if isinstance(value, list) else value

    def saved(text):
        return chance.choice(["", "\ufeff"]) + text.replace("\n", chance.choice(["\n", "\r\n"]))

    for shape in [*SHAPES.values()] * 4:
        text = json.dumps(respelt(shape), indent=1)
        text = chance.choice([text, "// about\n" + text.replace("\n}", ", /* end */\n}")])
        load(saved(text), saved(PROMPT))("Ada")
    assert server.requests == [REQUEST] * 20


def test_file_names_match_in_any_case_and_the_config_is_optional(kernel, write):
    write("lib/My skill/A/SKPrompt.TXT", "a")
    write("lib/My skill/A/Config.JSON", {"description": "First"})
    write("lib/My skill/B/skprompt.txt", "b")
    write("lib/My skill/.ipynb_checkpoints/skprompt.txt", "old")
    kernel.import_skills("lib")
    assert {each.qualified_name: each.description for each in kernel.functions} == {
        "My_skill.A": "First",
        "My_skill.B": "",
    }


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("lib", ["Fun.A", "Fun.Tale", "Work.B"]),
        ("lib/Fun", ["Fun.A", "Fun.Tale"]),
        ("lib/Fun/A", ["Fun.A"]),
        ("lib/Fun/A/skprompt.txt", ["Fun.A"]),
        ("lib/Fun/A/config.json", ["Fun.A"]),
        ("lib/Fun/story.yml", ["Fun.Tale"]),
    ],
)
def test_any_level_can_be_imported(kernel, write, path, expected):
    write("lib/Fun/A/skprompt.txt", "a")
    write("lib/Fun/A/config.json", {})
    write("lib/Fun/story.yml", "name: Tale\ntemplate: Once")
    write("lib/Fun/api.yaml", "openapi: 3.0.0\ninfo: {title: x, released: 2020-01-01}")
    write("lib/Work/B/skprompt.txt", "b")
    kernel.import_skills(path)
    assert names(kernel) == expected


def test_the_current_folder_has_its_real_name_and_a_skill_can_be_renamed(kernel, write, monkeypatch):
    monkeypatch.chdir(write("Fun/A/skprompt.txt", "a").parent)
    kernel.import_skills(".")
    kernel.import_skills("skprompt.txt", skill="mine")
    assert names(kernel) == ["Fun.A", "mine.A"]


def test_bundled_skills_are_found_by_name(kernel):
    everything = kernel.import_skills("skills")
    assert [each.name for each in kernel.import_skills(everything[0].name.upper())] == [everything[0].name]
    with pytest.raises(SkError, match="no file, folder or bundled skill 'qqq'"):
        kernel.import_skills("qqq")


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("Bad/config.json", '{\n"description": "x"\n"schema": 1}', r"config.json: Line 3: this is not JSON"),
        ("Bad/config.json", "", r"config.json: It is empty"),
        ("Bad/config.json", {"completion": {"function_choice_behavior": {"auto_invoke": False}}}, r"not run"),
        ("Bad/config.json", "[]", r"config.json: A config must be an object"),
        ("Bad/config.json", {"completion": {"temperature": "hot"}}, r"config.json: temperature must be a number"),
        ("Bad/config.json", {"execution_settings": {"temperature": 0}}, r'settings under "default"'),
        ("Bad/config.json", {"input_variables": [{"default": "x"}]}, r"has no name"),
        ("Bad/config.json", {"type": "embedding"}, r"only a completion"),
        ("Bad/config.json", {"sk_magics": {"version": 2}}, r"newer sk_magics"),
        ("Bad/config.json", {"template_format": "mustache"}, r"template_format is one of"),
        pytest.param("Bad/config.json", "[" * 100_000, r"nested more than 50", id="deep json"),
        pytest.param("Bad/config.json", "//" + " " * 60_000 + "\n{}", r"only in files of up to", id="long json5"),
        ("Bad/skprompt.txt", "one\n{{$a.b}}", r"skprompt.txt: Line 2, column 3"),
        ("Bad/skprompt.txt", " \n", r"skprompt.txt: The prompt is empty"),
        ("Bad/skprompt.txt", b"one\ncaf\xe9", r"skprompt.txt: Line 2: this is not UTF-8"),
        pytest.param("Bad/skprompt.txt", "x" * 5_000_001, r"up to 5 MB", id="large"),
        ("bad.yaml", "name: a\ntemplate: [b\n", r"bad.yaml: Line 3, column 1: this is not YAML"),
        ("bad.yaml", "name: a\ntemplate: |\n  one\n  {{$a.b}}\n", r"bad.yaml: Line 4, column 5"),
        ("bad.yaml", "name: a\ntemplate: {{$input}}", r"bad.yaml: Line 2.*quotes"),
        ("bad.yaml", "template: a\nTemplate: b", r"bad.yaml: Template is given twice"),
        ("bad.yaml", "template: !!python/name:os.getcwd", r"this is not YAML"),
        ("bad.yaml", "template_format: liquid", r"no template"),
        ("bad.yaml", "template: &a [*a]", r"nested more than 50"),
        pytest.param("bad.yaml", "template: " + "[" * 100_000, r"nest", id="deep yaml"),
        pytest.param(
            "bad.yaml",
            "k0: &k0 {a: b}\n" + "".join(f"k{n + 1}: &k{n + 1} {{<<: [*k{n}, *k{n}]}}\n" for n in range(40)),
            r"more than 50,000 values",
            id="aliases",
        ),
    ],
)
def test_a_broken_file_is_named_and_blocks_no_other(kernel, write, file, content, cause):
    write("Fun/Good/skprompt.txt", "fine")
    if "config" in file:
        write("Fun/Bad/skprompt.txt", "fine")
    broken = write(f"Fun/{file}", content)
    with pytest.warns(SkWarning, match=cause):
        kernel.import_skills("Fun")
    assert names(kernel) == ["Fun.Good"]
    with pytest.raises(SkError, match=cause):
        kernel.import_skills(broken)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_waited_for(kernel, write):
    os.mkfifo(write("Fun/A/config.json", {}).with_name("skprompt.txt"))
    with pytest.raises(SkError, match="ordinary file"):
        kernel.import_skills("Fun")


def test_a_folder_with_nothing_in_it_is_an_error(kernel, write):
    write("lib/README.md", "nothing")
    with pytest.raises(SkError, match="holds no prompt"):
        kernel.import_skills("lib")


def test_a_models_id_never_changes_the_model(load, server):
    load({"execution_settings": {"chat": {"model_id": "gpt-3.5-turbo-0613", "temperature": 1}}}, "a")()
    with pytest.warns(SkWarning, match="written for gpt-4o"):
        load({"execution_settings": {"default": {"model_id": "gpt-4o"}}}, "a")()
    load({"execution_settings": {"default": {"model": "chosen"}}}, "a")()
    assert [each["model"] for each in server.requests] == ["test-model", "test-model", "chosen"]
    assert server.requests[0]["temperature"] == 1


def test_other_settings_are_kept_or_reported(load):
    entry = {"top_k": 5, "temprature": 1, "response_format": "json_object", "chat_system_prompt": "Be brief."}
    with pytest.warns(SkWarning, match="temprature=1 is unknown.*Did you mean 'temperature'"):
        function = load({"completion": entry}, "a")
    assert function.settings == {"extra_body": {"top_k": 5}, "response_format": {"type": "json_object"}}
    assert function.render() == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "a"}]


def test_which_parameters_are_optional(load):
    declared = [
        {"name": "a", "is_required": False},
        {"name": "b", "default": ""},
        {"name": "c", "default": "", "is_required": True},
        {"name": "d", "json_schema": '{"type": "integer"}'},
    ]
    function = load({"input_variables": declared}, "{{$a}}{{$b}}{{$c}}{{$d}}{{$e}}")
    assert [each.name for each in function.parameters if each.required] == ["c", "d", "e"]
    assert function.parameters[3].schema == {"type": "integer"}
    assert function.render(c=1, d=2, e=3)[0]["content"] == "123"


def test_a_prompt_offers_the_functions_that_its_file_lists(kernel, load, server):
    kernel.import_core("math")
    behavior = {"type": "auto", "functions": ["math.Add"], "maximum_auto_invoke_attempts": 2}
    function = load({"execution_settings": {"chat": {"function_choice_behavior": behavior}}}, "1 + 2?")
    adding = calls(call("math-add", {"input": 1, "amount": 2}))
    server.say(adding)
    assert function() == "echo: 3"
    assert [each["function"]["name"] for each in server.requests[0]["tools"]] == ["math-add"]
    server.default = adding
    with pytest.raises(SkError, match="made 3 requests"):
        function()


def test_a_filter_that_cannot_be_kept_is_refused(load):
    behavior = {"filters": {"excluded_plugins": ["files"]}}
    with pytest.raises(SkError, match="excluded_plugins is not supported"):
        load({"completion": {"function_choice_behavior": behavior}})


def test_yaml_defaults_stay_as_typed(kernel, write):
    defaults = ["no", "010", "12:30", "1.10", "2024-01-02", "3"]
    declared = "".join(f"- {{name: v{at}, default: {each}}}\n" for at, each in enumerate(defaults))
    template = " ".join(f"{{{{$v{at}}}}}" for at in range(len(defaults)))
    write("Fun/a.yaml", f"template: '{template}'\ninput_variables:\n{declared}")
    assert kernel.import_skills("Fun")[0]["a"].render()[0]["content"] == " ".join(defaults)


def test_two_files_with_one_name_both_load(kernel, write):
    write("Fun/a.gpt4.yaml", "name: Tale\ntemplate: one")
    write("Fun/tale.yaml", "name: Tale\ntemplate: two")
    with pytest.warns(SkWarning, match="this one is a_gpt4"):
        kernel.import_skills("Fun")
    assert {each.name: each.template.source for each in kernel.functions} == {"Tale": "two", "a_gpt4": "one"}


def test_python_files_run_only_when_asked(kernel, write, tmp_path):
    write("Fun/A/skprompt.txt", "a")
    write("Fun/json.py", "open('ran', 'w').close()\nclass Tools:\n    def double(self, n: int): return 2 * n")
    with pytest.warns(SkWarning, match="run only when asked"):
        kernel.import_skills("Fun")
    assert not (tmp_path / "ran").exists()
    write("Fun/broken.py", "\n1 / 0")
    with pytest.warns(SkWarning, match="broken.py: Line 2: ZeroDivisionError"):
        kernel.import_skills("Fun", run_python=True)
    assert kernel["Fun.double"]("4") == 8


def notebook(*sources):
    cells = [nbformat.v4.new_code_cell(each) for each in sources]
    return nbformat.writes(
        nbformat.v4.new_notebook(cells=[*cells, nbformat.v4.new_markdown_cell("%%skfunction no\nx")])
    )


def test_another_notebooks_prompts_are_read_without_running_it(shell, kernel, write, tmp_path):
    rate = '\n%%skfunction rate --skill films --returns list[int] --description "In $ {x}"\r\nRate\r\n{{$input}}\r\n'
    write("other.ipynb", notebook("open('ran', 'w')", "%%skfunction a\nold", rate, "%%skfunction a\nnew"))
    shell.run("%skimport other.ipynb")
    assert {each.qualified_name: each.template.source for each in kernel.functions} == {
        "main.a": "new",
        "films.rate": "Rate\n{{$input}}",
    }
    assert (kernel["rate"].returns, kernel["rate"].description) == (list[int], "In $ {x}")
    assert not (tmp_path / "ran").exists()


def test_a_cell_may_return_a_class_of_the_notebook_that_imports_it(shell, kernel, write):
    write("other.ipynb", notebook("%%skfunction a\nfine", "%%skfunction b --returns Review\nx"))
    with pytest.warns(SkWarning, match="other.ipynb, cell 2: --returns names 'Review'"):
        kernel.import_skills("other.ipynb")
    shell.run("import pydantic\nclass Review(pydantic.BaseModel):\n    stars: int")
    with warnings.catch_warnings(action="error"):
        kernel.import_skills("other.ipynb")
    assert kernel["b"].returns is shell.variables["Review"]


@pytest.mark.parametrize(
    "content", ["", "{", "[]", '{"nbformat": 4}', '{"nbformat": 9}', '{"nbformat": 4, "cells": [1]}']
)
def test_what_is_not_a_notebook_is_refused(kernel, write, content):
    with pytest.raises(SkError, match=r"other.ipynb: This is not a notebook"):
        kernel.import_skills(write("other.ipynb", content))
