"""What Handlebars, Jinja2 and Liquid share: parameters, function calls, and telling own text from values."""

import abc
import asyncio
import concurrent.futures
import contextvars
import dataclasses
import enum
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from sk_magics.base.errors import SkError, TemplateError, suggest
from sk_magics.base.text import clip, plain, preview, to_text
from sk_magics.formats.languages.budget import Budget
from sk_magics.functions.function import Caller, Function
from sk_magics.functions.names import loose
from sk_magics.functions.parameter import REQUIRED, Parameter
from sk_magics.functions.registry import Registry
from sk_magics.functions.template import text_parameter
from sk_magics.templates.messages import Prompt, assemble, split_messages
from sk_magics.templates.syntax import Text

MAX_TEMPLATE_CHARACTERS = 200_000


class Value(NamedTuple):
    name: str
    text: str


class Rendered(str):
    """Output that remembers which of its pieces are the template's own text. Any change to it makes it one value."""

    pieces: Sequence[Text | Value]

    @classmethod
    def of(cls, pieces: Sequence[Text | Value]) -> Self:
        rendered = cls("".join(piece.text for piece in pieces))
        rendered.pieces = pieces
        return rendered

    def __str__(self) -> Self:  # so that the libraries' own str() keeps the pieces
        return self


class Use(NamedTuple):
    """A call in a template, with the arguments that it is given."""

    name: str
    positional: int = 0
    named: Sequence[str] = ()


class Run:
    """One rendering. Templates see copies of the values as plain data, so they can reach no method of yours."""

    def __init__(self, template: "LibraryTemplate", values: Mapping[str, Any], registry: Registry, skill: str) -> None:
        self.budget, self.registry, self.skill = Budget(), registry, skill
        self.failure: BaseException | None = None
        self._template = template
        self._values = {name.casefold(): value for name, value in values.items()}
        self._originals: dict[int, tuple[Any, Any]] = {}
        self._pending: concurrent.futures.Future[Any] | None = None

    async def pieces(self, call: Caller) -> Sequence[Text | Value]:
        """Render on a thread, since the libraries cannot await. A shared pool could fill up with waiting renders."""
        self._loop, self._call = asyncio.get_running_loop(), call
        context = contextvars.copy_context()
        context.run(_run.set, self)
        thread = concurrent.futures.ThreadPoolExecutor(1, thread_name_prefix="sk_magics-template")
        try:
            return await self._loop.run_in_executor(thread, context.run, self._render)
        finally:
            self.budget.is_cancelled = True
            if self._pending:
                self._pending.cancel()
            thread.shutdown(wait=False)

    def _render(self) -> Sequence[Text | Value]:
        given = {name: self._values.get(name.casefold()) for name in self._template.variables}
        tested = self._template.tested
        data = {name: self._as_data(value) for name, value in given.items() if value is not None or name not in tested}
        return self.joined([self._template.output(data, self)]).pieces

    def _as_data(self, value: Any) -> Any:
        copy = plain(value)
        if copy is not value and isinstance(copy, str | list | dict) and not isinstance(value, enum.Enum):
            self._originals[id(copy)] = copy, value
        return copy

    def _original(self, value: Any) -> Any:
        return self._originals.get(id(value), (None, value))[1]

    def call(self, name: str, positional: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """Use a helper or a registered function. As in the kernel's own language, it also gets the variables."""
        if helper := self._template.helpers.get(loose(name)):
            return self.budget.built(helper(*positional, **named))
        self.budget.count_call()
        callee = find_function(self.registry, name, self.skill)
        if callee is None:
            known = [*self._template.helpers, *(each.wire_name for each in self.registry)]
            raise TemplateError(f"There is no function {name!r}.{suggest(name, known)}")
        arguments = callee.parameters.named(callee.qualified_name, positional, named)
        shared = {
            each.name: self._values[key] for each in callee.parameters if (key := each.name.casefold()) in self._values
        }
        shared.update({key: self._original(value) for key, value in arguments.items()})

        async def make_call() -> Any:
            if self.budget.is_cancelled:
                raise asyncio.CancelledError
            return await self._call(callee, shared)

        self._pending = asyncio.run_coroutine_threadsafe(make_call(), self._loop)
        self.failure = self._pending.exception()
        return self._as_data(self._pending.result())

    def own(self, text: str) -> Rendered:
        return Rendered.of([Text(self.budget.built(text), 0)])

    def shown(self, value: Any, name: str) -> Rendered:
        """A value as it goes into the prompt."""
        if isinstance(self.budget.built(value), Rendered):
            return Rendered.of(value.pieces)
        if callable(value):
            raise TemplateError(f"{name} is a method or a macro. Call it, with ().")
        text = self._template.truth[value] if isinstance(value, bool) else to_text(self._original(value))
        return Rendered.of([Value(name, text)])

    def joined(self, outputs: Iterable[Any]) -> Rendered:
        pieces = [piece for each in outputs for piece in getattr(each, "pieces", None) or [Value("value", str(each))]]
        rendered: Rendered = self.budget.built(Rendered.of(pieces))
        return rendered

    def message(self, role: Any, content: str) -> Rendered:
        return self.joined(
            [self.own('<message role="'), self.shown(role, "role"), self.own('">'), content, self.own("</message>")]
        )


_run: contextvars.ContextVar[Run] = contextvars.ContextVar("sk_magics.template_run")
current_run = _run.get


def find_function(registry: Registry, name: str, near: str) -> Function | None:
    """Handlebars spells a function `skill-function`, and Jinja2 `skill_function`."""
    spellings = [name, *(f"{name[: gap.start()]}.{name[gap.end() :]}" for gap in re.finditer(r"[-_]", name[:200]))]
    return next(filter(None, (registry.find(each, near) for each in spellings)), None)


def _messages(history: Any) -> Rendered:
    """For a template that asks for it, a list of {"role": ..., "content": ...} as chat messages."""
    if not isinstance(history, list) or not all(
        isinstance(each, dict) and each.keys() >= {"role", "content"} for each in history
    ):
        raise TemplateError(f"Each message must have a role and a content, unlike {preview(history)}.")
    run = current_run()
    return run.joined(run.message(each["role"], run.shown(each["content"], "content")) for each in history)


_WORD_GAP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|-")

SHARED_HELPERS: dict[str, Callable[..., Any]] = {
    "messages": _messages,
    "message": lambda item: _messages([item]),
    "messagetoprompt": lambda item: _messages([item]),
    "array": lambda *items: list(items),
    "doubleopen": lambda: "{{",
    "doubleclose": lambda: "}}",
    "camelcase": lambda text: text.title().replace("_", ""),
    "snakecase": lambda text: _WORD_GAP.sub("_", text).lower(),
}
"""The helpers that Semantic Kernel gives both Handlebars and Jinja2, by loose name: `double_open` or `doubleOpen`."""


class LibraryTemplate(abc.ABC):
    """A prompt in a language that a library renders.

    `variables` are in order of first use. Those in `tested` are optional, since the template asks if they are there.
    """

    format: str
    helpers: Mapping[str, Callable[..., Any]] = {}
    truth = ("false", "true")

    def __init__(self, source: str) -> None:
        if len(source) > MAX_TEMPLATE_CHARACTERS:
            raise TemplateError(f"A {self.format} template may have {MAX_TEMPLATE_CHARACTERS:,} characters.")
        if "\0" in source:
            raise TemplateError("A template cannot hold a NUL character. Is the file UTF-8?")
        self.source = source
        self.variables: dict[str, None] = {}
        self.tested: set[str] = set()
        self.uses: list[Use] = []
        try:
            self.parse()
        except RecursionError:
            raise TemplateError("The template is nested too deeply.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source,)

    @abc.abstractmethod
    def parse(self) -> None:
        """Read the source, and fill in `variables`, `tested` and `uses`."""

    @abc.abstractmethod
    def output(self, data: dict[str, Any], run: Run) -> Rendered: ...

    def _resolved(self, registry: Registry, skill: str) -> list[tuple[Use, Function]]:
        uses = (use for use in self.uses if loose(use.name) not in self.helpers)
        return [(use, callee) for use in uses if (callee := find_function(registry, use.name, skill))]

    def callees(self, registry: Registry, skill: str) -> list[Function]:
        return [callee for _, callee in self._resolved(registry, skill)]

    def parameters(self, registry: Registry, skill: str) -> list[Parameter]:
        calls = self._resolved(registry, skill)
        called = {use.name for use, _ in calls if "-" in use.name}  # {{time-now}} reads like a variable
        found: dict[str, Parameter] = {}
        for name in (each for each in self.variables if each not in called):
            found.setdefault(name.casefold(), text_parameter(name, default=None if name in self.tested else REQUIRED))
        for use, callee in calls:
            filled = [*callee.parameters[: use.positional], *map(callee.parameters.find, use.named)]
            for each in callee.parameters:
                if each.required and each not in filled:
                    found.setdefault(each.name.casefold(), dataclasses.replace(each))
        return sorted(found.values(), key=lambda parameter: parameter.name.casefold() != "input")

    async def render(self, values: Mapping[str, Any], registry: Registry, skill: str, call: Caller) -> Prompt:
        run = Run(self, values, registry, skill)
        try:
            pieces = await run.pieces(call)
        except Exception as error:
            if run.failure:  # a function's own error keeps its type, whatever the library made of it
                raise run.failure from run.failure.__cause__
            if isinstance(error, SkError):
                raise
            raise TemplateError(f"The template cannot be rendered: {clip(str(error), 500)}") from None
        try:
            sections = split_messages(self.source, pieces)
        except TemplateError:  # only now is it worth finding where the pieces stand in the source
            offsets = {
                text: max(self.source.find(text), 0)
                for text in {each.text for each in pieces if isinstance(each, Text)}
            }
            placed = [Text(each.text, offsets[each.text]) if isinstance(each, Text) else each for each in pieces]
            sections = split_messages(self.source, placed)
        return assemble(sections, {each: each for each in pieces if isinstance(each, Value)})
