"""A Python callable as a function: described by its docstring, and checked by its type hints."""

import contextlib
import functools
import inspect
import itertools
import re
import types
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, RecordingError, SkError
from sk_magics.base.text import plain
from sk_magics.base.wire import decode, encode
from sk_magics.functions import order
from sk_magics.functions.function import Function, Invocation
from sk_magics.functions.hints import Hint
from sk_magics.functions.host import Host
from sk_magics.functions.parameter import REQUIRED, Parameter
from sk_magics.functions.recorded import recorded_call

Code = typing.TypeVar("Code", bound=Callable[..., Any])

MAX_YIELDED = 1_000_000

_SECTIONS = re.compile(r"^\s*(:\w|@\w|-{3,}$|[A-Z][a-z]+( [A-Za-z]+)?:$|Returns?:)", re.MULTILINE)


def mark(*, confirm: bool = False, parallel: bool = False, recorded: bool = False) -> Callable[[Code], Code]:
    """Set these options of `kernel.add` on one function or method, for whenever it is added.

    @sk.mark(confirm=True)
    def delete(path: str) -> None: ...
    """

    def decorate(code: Code) -> Code:
        vars(code)["__sk_marks__"] = {"confirm": confirm, "parallel": parallel, "recorded": recorded}
        return code

    return decorate


class NativeFunction(Function):
    """Python code. `recorded` means that its results are recorded and replayed like a model's replies."""

    kind = "native"
    may_recurse = True

    def __init__(self, host: Host, code: Callable[..., Any], name: str | None = None, skill: str | None = None) -> None:
        described = code.func if isinstance(code, functools.partial) else code
        name = name or getattr(described, "__kernel_function_name__", None) or getattr(described, "__name__", "")
        if not name or name == "<lambda>":
            raise ArgumentError("This function has no name. Give it one with name=.")
        try:
            self._signature = inspect.signature(code)
        except (ValueError, TypeError):
            raise ArgumentError(f"Python does not know the parameters of {name}. Wrap it in a def.") from None
        summary, notes, result = _read_docstring(inspect.getdoc(getattr(described, "__func__", described)) or "")
        summary = getattr(described, "__kernel_function_description__", None) or summary
        names = getattr(inspect.unwrap(described), "__globals__", {})
        returns = _resolved(self._signature.return_annotation, names)
        super().__init__(host, name, skill, summary.strip(), returns)
        self.code, self.recorded = code, False
        vars(self).update(getattr(described, "__sk_marks__", {}))
        self.result_description = _annotated_note(returns) or result
        self._own = [
            _parameter(each, _resolved(each.annotation, names), notes)
            for each in self._signature.parameters.values()
            if each.kind is not each.VAR_KEYWORD
        ]

    def own_parameters(self) -> Sequence[Parameter]:
        return self._own

    def bind(self, args: Sequence[Any], kwargs: typing.Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        for at, parameter in enumerate(self.parameters):
            is_starred = self._signature.parameters[parameter.name].kind is inspect.Parameter.VAR_POSITIONAL
            if is_starred and len(args) > at:
                args = [*args[:at], list(args[at:])]
        return self.parameters.named(self.qualified_name, args, kwargs), {}

    async def run(self, values: dict[str, Any], invocation: Invocation) -> Any:
        if not (self.recorded and self.host.gateway.recording):
            return await self._execute(values)

        async def produce() -> Any:
            value = await self._execute(values)
            with contextlib.suppress(ValueError, ArgumentError):
                if self._restored(stored := decode(encode(plain(value)).decode())) == value:
                    return stored
            raise RecordingError(
                f"The {type(value).__name__} that {self.qualified_name} returned would not replay as itself. "
                "Return JSON's own types, or a record, date or enum that the return type hint names."
            )

        for name in values.keys() - self.fixed.keys():
            if str(values[name]) == object.__repr__(values[name]):
                raise RecordingError(
                    f"A recording cannot tell one {type(values[name]).__name__} from another, so it cannot hold "
                    f"{self.qualified_name}'s {name}. Give that class a __repr__, or make it a dataclass."
                )
        return self._restored(await recorded_call(self, {"function": self.qualified_name}, values, produce))

    def _restored(self, stored: Any) -> Any:
        return Hint(self.returns).coerce(stored)

    async def _execute(self, values: dict[str, Any]) -> Any:
        bound = inspect.BoundArguments(self._signature, typing.cast(Any, values))
        call = functools.partial(self.code, *bound.args, **bound.kwargs)
        async with contextlib.nullcontext() if self.parallel else order.alone():
            if inspect.iscoroutinefunction(self.code):
                return await bridge.on_caller_loop(self._awaited(call))
            value = await (bridge.on_thread if self.parallel else bridge.on_caller)(lambda: self._called(call))
            if inspect.isasyncgen(value):
                value = _drained_async(value)
            return await bridge.on_caller_loop(value) if inspect.iscoroutine(value) else value

    def _called(self, call: Callable[[], Any]) -> Any:
        with self._kept_from_exiting():
            return _drained(call())

    async def _awaited(self, call: Callable[[], Any]) -> Any:
        with self._kept_from_exiting():
            return await call()

    @contextlib.contextmanager
    def _kept_from_exiting(self) -> Iterator[None]:
        """argparse exits on a bad argument, which must end neither the run nor the event loop."""
        try:
            yield
        except SystemExit as stop:
            raise SkError(f"{self.qualified_name} tried to exit, with {stop.code!r}.") from stop


def _drained(value: Any) -> Any:
    """A generator as a list, since a result may be read more than once."""
    is_lazy = isinstance(value, types.GeneratorType | map | filter | zip | enumerate | reversed)
    return _bounded(list(itertools.islice(value, MAX_YIELDED + 1))) if is_lazy else value


async def _drained_async(generator: typing.AsyncIterator[Any]) -> list[Any]:
    items: list[Any] = []
    async for item in generator:
        _bounded(items).append(item)
    return items


def _bounded(items: list[Any]) -> list[Any]:
    if len(items) > MAX_YIELDED:
        raise SkError(f"A function may yield at most {MAX_YIELDED:,} items.")
    return items


def _read_docstring(text: str) -> tuple[str, dict[str, str], str]:
    """The description, each parameter's, and the result's."""
    if not _SECTIONS.search(text):
        return text, {}, ""
    import docstring_parser

    parsed = docstring_parser.parse(text)
    notes = {each.arg_name.lstrip("*"): " ".join((each.description or "").split()) for each in parsed.params}
    return parsed.description or "", notes, (parsed.returns and parsed.returns.description) or ""


def _resolved(annotation: Any, names: dict[str, Any]) -> Any:
    """A hint with its quoted names looked up. One that only a type checker can see counts as no hint."""
    if annotation is REQUIRED:
        return Any
    if type(annotation) is type:
        return annotation
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    try:
        return typing.get_type_hints(holder, names, {}, include_extras=True)["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError):
        return Any


def _annotated_note(annotation: Any) -> str:
    for hint in (annotation, *typing.get_args(annotation)):  # the second is for Optional[Annotated[...]]
        for extra in getattr(hint, "__metadata__", ()):
            if note := extra if isinstance(extra, str) else getattr(extra, "description", None):
                return str(note)
    return ""


def _parameter(declared: inspect.Parameter, annotation: Any, notes: dict[str, str]) -> Parameter:
    description = _annotated_note(annotation) or notes.get(declared.name, "")
    if declared.kind is declared.VAR_POSITIONAL:
        return Parameter(declared.name, description, list[annotation], ())
    if type(field := declared.default).__module__ == "pydantic.fields":  # as in `count: int = Field(3, gt=0)`
        bounded = typing.Annotated[annotation, *field.metadata] if field.metadata else annotation
        default = REQUIRED if field.is_required() else field.get_default(call_default_factory=True)
        return Parameter(declared.name, field.description or description, bounded, default)
    return Parameter(declared.name, description, annotation, declared.default)
