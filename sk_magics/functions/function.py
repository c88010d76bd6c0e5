"""What prompts, Python functions, plans and remote tools have in common."""

import abc
import contextvars
import inspect
import keyword
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self, TypeAlias

from sk_magics.base import bridge
from sk_magics.base.errors import SkError
from sk_magics.base.text import to_text
from sk_magics.functions.approval import Call, approved_arguments
from sk_magics.functions.hints import type_name
from sk_magics.functions.host import Host
from sk_magics.functions.names import DEFAULT_SKILL, checked_name, wire_name
from sk_magics.functions.parameter import REQUIRED, Parameter, Parameters, object_schema
from sk_magics.models.reply import OnText, Request
from sk_magics.tracing.span import Kind, Span, current_span

MAX_CALL_DEPTH = 32

_chain: contextvars.ContextVar[tuple["Function", ...]] = contextvars.ContextVar("sk_magics.chain", default=())
running_functions = _chain.get
"""The functions whose calls are under way, outermost first."""


@dataclass(slots=True)
class Invocation:
    """How one call is to be made. `on_settled` is told when the call has no more side effects to come."""

    is_approved: bool = False
    on_text: OnText | None = None
    on_settled: Callable[[], None] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    span: Span | None = None  # set when the call starts


class Function(abc.ABC):
    """Something that a person, a template, a plan or a model can call.

    `confirm` means that it runs only after approval, unless the user's own code calls it directly.
    `parallel` means that its calls may overlap. `fixed` holds the values of its hidden parameters.
    """

    kind: ClassVar[Kind]
    may_recurse: ClassVar[bool] = False

    def __init__(self, host: Host, name: str, skill: str | None, description: str = "", returns: Any = Any) -> None:
        self.host = host
        self.name = checked_name(name, "function")
        self.skill = checked_name(skill or DEFAULT_SKILL, "skill")
        self.description, self.returns, self.result_description = description, returns, ""
        self.confirm = self.parallel = False
        self.fixed: Mapping[str, Any] = {}
        self.redescribed: Mapping[str, Parameter] = {}
        self._parameters: tuple[int, Parameters] | None = None

    @abc.abstractmethod
    def own_parameters(self) -> Sequence[Parameter]:
        """The parameters before any metadata is applied."""

    @abc.abstractmethod
    async def run(self, values: dict[str, Any], invocation: Invocation) -> Any:
        """Do the work, given a checked value for every parameter. Callers use `invoke`."""

    def callees(self) -> Sequence["Function"]:
        """The registered functions that this one is known to call."""
        return ()

    async def rehearse(self, values: dict[str, Any], call: "Caller") -> Request | None:
        """Go through the function's calls by way of `call`, and return the request that it would make itself."""
        return None

    def identity(self) -> Any:
        """JSON that changes when the function would ask a model something else."""
        return self.qualified_name

    @property
    def keeps_order(self) -> bool:
        """Whether it, or something that it calls, may have side effects or ask for approval."""
        return any(each.confirm or (each.kind == "native" and not each.parallel) for each in self.reach())

    def reach(self) -> list["Function"]:
        """This function, and all that it is known to call at any depth."""
        found = [self]
        seen = {self}
        for function in found:
            found += (new := [each for each in dict.fromkeys(function.callees()) if each not in seen])
            seen.update(new)
        return found

    @property
    def qualified_name(self) -> str:
        return f"{self.skill}.{self.name}"

    @property
    def wire_name(self) -> str:
        """The name that a model sees."""
        return wire_name(f"{self.skill}-{self.name}")

    @property
    def parameters(self) -> Parameters:
        # A prompt's parameters depend on the functions that it calls, which may be registered later.
        version = self.host.registry.version
        if self._parameters is None or self._parameters[0] != version:
            self._parameters = version, Parameters()  # ends the search where prompts call each other in a circle
            visible = (each for each in self.own_parameters() if each.name not in self.fixed)
            self._parameters = version, Parameters(self.redescribed.get(each.name, each) for each in visible)
        return self._parameters[1]

    @property
    def tool(self) -> dict[str, Any]:
        """The function as a model sees it."""
        result = f" Returns: {self.result_description}" if self.result_description else ""
        described = {"name": self.wire_name, "description": (self.description + result).strip()}
        # Responses assumes `strict`, and then makes the model fill in every optional argument.
        return {
            "type": "function",
            "function": {**described, "parameters": object_schema(self.parameters), "strict": False},
        }

    def changed(self, **attributes: Any) -> Self:
        """An unregistered copy with some attributes changed."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **attributes, _parameters=None)
        return copy

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return bridge.block(self.invoke(*self._from_user(args, kwargs)))

    async def acall(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call the function without blocking the event loop."""
        return await bridge.wait(self.invoke(*self._from_user(args, kwargs)))

    def stream(self, /, *args: Any, **kwargs: Any) -> Iterator[str]:
        """Yield the result in pieces as it arrives. A result that does not arrive in pieces is one piece."""
        arguments, invocation = self._from_user(args, kwargs)
        self.parameters.require(self.qualified_name, arguments)

        async def emit_result(emit: OnText) -> None:
            has_streamed = False

            def on_text(piece: str) -> None:
                nonlocal has_streamed
                has_streamed = True
                emit(piece)

            invocation.on_text = on_text
            value = await self.invoke(arguments, invocation)
            if not has_streamed:
                emit(to_text(value))

        return bridge.iterate(emit_result)

    def map(
        self,
        rows: Any,
        /,
        concurrency: int | None = None,
        errors: Literal["raise", "null"] = "raise",
        *,
        spread: bool = False,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        **constants: Any,
    ) -> Any:
        """Call the function on each row of a list, series or data frame, and keep the rows' order and index.

        Columns are matched to parameters, and other keywords are the same for every row. `spread` turns a record
        result into columns. Model replies are journalled, so the same call resumes after any failure.
        """
        pace = {"requests_per_minute": requests_per_minute, "tokens_per_minute": tokens_per_minute}
        return self.host._map(self, rows, constants, concurrency=concurrency, errors=errors, spread=spread, **pace)

    def estimate(self, rows: Any, /, **constants: Any) -> Any:
        """The requests, tokens and cost that `map` would need, worked out without sending anything."""
        return self.host._estimate(self, rows, constants)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[dict[str, Any], Mapping[str, Any]]:
        """The arguments of a Python call by name, and any model settings that came with them."""
        return self.parameters.named(self.qualified_name, args, kwargs), {}

    def _from_user(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[dict[str, Any], Invocation]:
        arguments, settings = self.bind(args, kwargs)
        return arguments, Invocation(is_approved=current_span() is None, settings=settings)

    async def approved(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Ask for approval if it is needed, and return the arguments to run with."""
        if not self.confirm:
            return dict(arguments)
        values = self.parameters.checked(self.qualified_name, arguments)
        given = self.parameters.named(self.qualified_name, (), arguments)
        call = Call(self.qualified_name, {name: values[name] for name in given})
        return await approved_arguments(call, self.host.approve)

    async def invoke(self, arguments: Mapping[str, Any], invocation: Invocation | None = None) -> Any:
        """On the engine: check the arguments, get approval, and run inside a span."""
        invocation, name, chain = invocation or Invocation(), self.qualified_name, _chain.get()
        with Span(self.host.gateway.traces, self.kind, name, arguments) as invocation.span:
            if len(chain) >= MAX_CALL_DEPTH or (self in chain and not self.may_recurse):
                problem = "call each other in a circle" if self in chain else f"are nested over {MAX_CALL_DEPTH} deep"
                raise SkError(
                    f"These functions {problem}: {' → '.join(each.qualified_name for each in (*chain, self))}"
                )
            if self.confirm and not invocation.is_approved:
                arguments = await self.approved(arguments)
            values = {**self.parameters.checked(name, arguments), **self.fixed}
            token = _chain.set((*chain, self))
            try:
                value = await self.run(values, invocation)
            finally:
                _chain.reset(token)
            invocation.span.set_output(value)
            return value

    @property
    def __signature__(self) -> inspect.Signature:
        Declared = inspect.Parameter  # noqa: N806
        listed: list[inspect.Parameter] = []
        by_keyword = has_unspellable = False
        for each in self.parameters:
            if not each.name.isidentifier() or keyword.iskeyword(each.name):  # such as {{$class}}
                has_unspellable = True
                continue
            by_keyword |= each.required and any(earlier.default is not REQUIRED for earlier in listed)
            kind = Declared.KEYWORD_ONLY if by_keyword else Declared.POSITIONAL_OR_KEYWORD
            annotation = REQUIRED if each.annotation is Any else each.annotation
            listed.append(Declared(each.name, kind, default=each.default, annotation=annotation))
        rest = [Declared("__others", Declared.VAR_KEYWORD)] if has_unspellable else []
        return inspect.Signature(listed + rest, return_annotation=REQUIRED if self.returns is Any else self.returns)

    def docstring(self) -> str:
        described = [f"    {each.name}: {each.description}" for each in self.parameters if each.description]
        sections = [self.description, "\n".join(["Args:", *described]) if described else ""]
        sections.append(f"Returns:\n    {self.result_description}" if self.result_description else "")
        return "\n\n".join(section for section in sections if section)

    def __init_subclass__(cls) -> None:
        cls.__doc__ = _InstanceDoc(cls.__doc__)  # type: ignore[assignment]

    @property
    def __name__(self) -> str:
        return self.name

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_parameters": None, "_callees": self.callees()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A kernel is pickled with no key and no functions, so each function brings along those that it calls.
        callees = state.pop("_callees")
        vars(self).update(state)
        self.host.registry.add(each for each in callees if "host" in vars(each))

    def __repr__(self) -> str:
        result = "" if self.returns is Any else f" -> {type_name(self.returns)}"
        return f"{self.qualified_name}({', '.join(map(str, self.parameters))}){result}"


Caller: TypeAlias = Callable[[Function, dict[str, Any]], Awaitable[Any]]
"""Makes the calls that a template or plan holds, or stands in for them."""


class _InstanceDoc:
    """Gives each function its own docstring, and leaves the class's to the class."""

    def __init__(self, class_doc: str | None) -> None:
        self._class_doc = class_doc

    def __get__(self, function: Function | None, owner: type) -> str | None:
        return self._class_doc if function is None else function.docstring()
