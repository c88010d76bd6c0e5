import pytest
from scripted_server import call, calls

import sk_magics as sk


class Disk:
    def read(self, path: str, root: str, limit: int = 10):
        return f"{root}/{path}:{limit}"

    def write(self, path: str):
        return "written"


FACTS = {
    "description": "Reads project files",
    "functions": {
        "write": {"suppress": True},
        "READ": {
            "name": "read_file",
            "description": "Read one file.",
            "result": "Its text.",
            "parameters": {
                "path": {"description": "Which"},
                "root": {"suppress": True, "default": "data"},
                "limit": {"default": "5"},
            },
        },
    },
}


def test_the_dict_form_reshapes_a_skill(kernel):
    kernel.add(Disk)
    (function,) = skill = kernel.add(Disk(), metadata=FACTS)
    assert (skill.description, kernel.functions) == ("Reads project files", [function])
    assert function("a") == "data/a:5"
    assert function.tool["function"]["description"] == "Read one file. Returns: Its text."
    assert function.tool["function"]["parameters"]["properties"] == {
        "path": {"type": "string", "description": "Which"},
        "limit": {"type": "integer", "default": 5},
    }


def test_no_model_can_override_a_suppressed_parameter(kernel, server):
    kernel.add(Disk, metadata=FACTS)
    server.say(calls(call("Disk-read_file", {"path": "a", "root": "/"}), call("Disk-write", {"path": "a"})))
    chat = kernel.chat(tools=["disk"])
    chat.send("Go")
    assert [each["content"].split("'. ")[0].rstrip("'.") for each in chat.messages[2:4]] == [
        "Error: Disk.read_file has no parameter 'root",
        "Error: There is no function 'Disk-write",
    ]
    assert kernel.function("{{read_file 'a'}} {{$root}}").render(root="/")[0]["content"] == "data/a:5 /"


def test_a_provider_is_asked_about_the_skill_and_each_function(kernel):
    class ReadOnly:
        def describe_skill(self, skill):
            return {"description": f"{len(skill)} at first"}

        def describe_function(self, function):
            return {"suppress": True} if function.name == "write" else None

    skill = kernel.add(Disk(), metadata=ReadOnly())
    assert (skill.description, [each.name for each in skill]) == ("2 at first", ["read"])


def test_it_applies_to_prompts(kernel):
    prompt = kernel.function("{{$input}} in {{$language}}", name="translate", skill="writer")
    facts = {"name": "to_french", "parameters": {"language": {"suppress": True, "default": "French"}}}
    french = kernel.add(prompt, metadata={"functions": {"translate": facts}})
    assert (french("Hi"), repr(kernel["to_french"])) == ("echo: Hi in French", "writer.to_french(input) -> str")


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"raed": {}}, "Did you mean 'read'"),
        ({"read": {"parameters": {"pth": {}}}}, "Did you mean 'path'"),
        ({"read": {"supress": True}}, "Did you mean 'suppress'"),
        ({"read": {"suppress": "no"}}, "must be a bool"),
        ({"read": {"parameters": {"root": {"suppress": True}}}}, "also give it a default"),
        ({"read": {"parameters": {"limit": {"default": "many"}}}}, "not a valid int"),
        ({"read": {"name": "Write"}}, "two functions named"),
    ],
)
def test_faulty_metadata_registers_nothing(kernel, functions, message):
    with pytest.raises(sk.SkError, match=message):
        kernel.add(Disk, metadata={"functions": functions})
    assert kernel.functions == []
