"""Has the model write the task as Python, which it does far better than JSON. The code is parsed, and never run."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sk_magics.functions.function import Function
from sk_magics.models.gateway import Gateway
from sk_magics.planning.guided.asking import ask, signature
from sk_magics.planning.guided.goal import Task

_SYSTEM = (
    "Do the task in Python. For each action that the task names, write its words as a comment, then one call. "
    "Add nothing."
)
_EXAMPLES = {
    """Functions:
blur(image)  # Soften a picture
resize(image, width)  # Scale a picture
recolor(image, source, target)  # Change one colour to another
grayscale(image)  # Remove the colour
brightness(image)  # Measure how bright a picture is
overlay(top, bottom)  # Lay one picture on another

photo: Image
Task: Make red blue in `photo` and give it softened, in black and white""": (
        '# make red blue\na = recolor(photo, "red", "blue")\n'
        "# soften it\nb = blur(a)\n"
        "# give it in black and white\nc = grayscale(b)"
    ),
    "logo: Image\nTask: How bright is the softened version of `logo`?": (
        "# the softened version of logo\na = blur(logo)\n# how bright is it\nb = brightness(a)"
    ),
    "scan: Image\nTask: Before softening `scan`, make it 300 wide": (
        "# make it 300 wide\na = resize(scan, 300)\n# soften it\nb = blur(a)"
    ),
    "cat: Image\nsky: Image\nTask: Lay a grey `cat` on a grey `sky`": (
        "# a grey cat\na = grayscale(cat)\n# a grey sky\nb = grayscale(sky)\n# lay one on the other\nc = overlay(a, b)"
    ),
    # A function that is lacking gets a made-up name, and that is how we learn of it.
    """Functions:
duration(sound)  # Measure a recording
echo(sound)  # Add an echo
quieten(sound, decibels)  # Turn the volume down
speak(text)  # Read a text aloud

song: Sound
Task: Transcribe `song`""": "# transcribe\na = transcribe(song)",
    "clip: Sound\nTask: Turn `clip` down by 6, but give it an echo first": (
        "# give it an echo first\na = echo(clip)\n# turn it down by 6\nb = quieten(a, 6)"
    ),
    "text: str\nTask: Say this out loud: `text`": "# say this out loud\na = speak(text)",
}
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}


@dataclass(eq=False)
class Call:
    """A call that the model proposes. An argument is a `Call`, a `Value`, a literal, or None if it is unusable."""

    name: str
    comment: str
    arguments: list[Any]
    keywords: dict[str, Any] = field(default_factory=dict)
    is_alone: bool = True
    """Whether the comment speaks of this call only."""

    @property
    def given(self) -> list[Any]:
        """All its arguments, by place and by name."""
        return [*self.arguments, *self.keywords.values()]

    @property
    def literals(self) -> list[str]:
        return [str(each) for each in self.given if isinstance(each, str | int | float)]


async def sketch(task: Task, functions: Sequence[Function], gateway: Gateway, hint: str = "") -> list[Call]:
    """The calls that the model would make, each after those that it needs."""
    given = [f"{each.name}: {each.description}" for each in task.values.values()]
    question = "\n".join(["Functions:", *map(signature, functions), "", *given, f"Task: {task.instruction}{hint}"])
    code = await ask(gateway, _SYSTEM, _EXAMPLES.items(), question, stop=["\nh ="])
    reader = _Reader(task)
    for line in code.splitlines():
        reader.read(line.strip())
    return reader.calls


class _Reader:
    """Reads line by line, so that one line that is not Python spoils no other."""

    def __init__(self, task: Task) -> None:
        self.calls: list[Call] = []
        self._inputs = task.values
        self._variables: dict[str, Any] = {}
        self._comment = ""

    def read(self, line: str) -> None:
        if line.startswith("#"):
            self._comment = line.strip("# ").replace("`", "")
            return
        with suppress(SyntaxError, ValueError):
            match ast.parse(line).body:
                case [ast.Assign(targets=[ast.Name(id=name)], value=expression)]:
                    self._variables[name] = self._value(expression)
                case [ast.Return(value=ast.expr() as expression) | ast.Expr(value=expression)]:
                    self._value(expression)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name) | ast.Call(func=ast.Name(id=name), args=[]) if name in self._inputs:
                return self._variables.get(name, self._inputs[name])
            case ast.Name(id=name):
                return self._variables.get(name)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
                return self._call(name, arguments, keywords)
            case ast.Call(func=ast.Attribute(value=owner, attr=name), args=arguments, keywords=keywords):
                return self._call(name, [owner, *arguments], keywords)
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
                return self._call(_OPERATORS[type(operator)], [left, right], [])
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._value(item) for item in items]
            case ast.Constant(value=str() as text) if text.strip("`") in self._inputs:
                return self._inputs[text.strip("`")]
            case ast.Constant(value=str() | int() | float()) | ast.UnaryOp(operand=ast.Constant(value=int() | float())):
                return ast.literal_eval(node)
        return None

    def _call(self, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Call:
        values = [self._value(each) for each in arguments]
        call = Call(name, self._comment, values, {each.arg: self._value(each.value) for each in keywords if each.arg})
        if self.calls and self.calls[-1].comment == call.comment:
            call.is_alone = self.calls[-1].is_alone = False
        self.calls.append(call)
        return call
