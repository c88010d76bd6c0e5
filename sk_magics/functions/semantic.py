"""A prompt as a function."""

import dataclasses
import textwrap
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, Self

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, ReplyError, TemplateError, suggest, warn
from sk_magics.base.text import clip
from sk_magics.functions.function import Caller, Function, Invocation, running_functions
from sk_magics.functions.host import Host
from sk_magics.functions.parameter import Parameter
from sk_magics.functions.template import KernelTemplate, Template
from sk_magics.functions.typed import ResultType, ask_until_valid
from sk_magics.models import settings as model_settings
from sk_magics.models.reply import Message, Reply, Request
from sk_magics.templates.messages import Inserted, Prompt


@dataclasses.dataclass(frozen=True)
class ToolUse:
    """The functions that a prompt's model may call: the named skills and functions, or with None all of them."""

    names: Sequence[str] | None = None
    choice: str = "auto"
    max_rounds: int | None = None


class Preview(list[Message]):
    """The messages that a call would send. `ran` and `not_run` name the functions that the template calls."""

    def __init__(self) -> None:
        self.inserted: list[Inserted] = []
        self.ran: list[str] = []
        self.not_run: list[str] = []

    def __repr__(self) -> str:
        notes = [
            f"  # {label}: {', '.join(names)}"
            for label, names in (("ran", self.ran), ("not run", self.not_run))
            if names
        ]
        return super().__repr__() + "".join(notes)


class SemanticFunction(Function):
    """A template, with the settings of the request that it makes and the type of its result.

    `declared` describes variables of the template. `system` is a system message to put before the template's own.
    """

    kind = "semantic"

    def __init__(
        self,
        host: Host,
        template: Template,
        *,
        name: str,
        skill: str | None = None,
        description: str = "",
        returns: Any = str,
        settings: Mapping[str, Any] | None = None,
        declared: Sequence[Parameter] = (),
        system: str | None = None,
        tools: ToolUse | None = None,
    ) -> None:
        super().__init__(host, name, skill, description, returns)
        if not template.source.strip():
            raise TemplateError(f"The prompt of {name} is empty.")
        self.template, self.declared, self.system, self.tools = template, tuple(declared), system, tools
        self.settings = model_settings.checked(settings or {})
        self._result_type = None if returns is str else ResultType(returns)

    def own_parameters(self) -> Sequence[Parameter]:
        declared = {each.name.casefold(): each for each in self.declared}
        used = [
            dataclasses.replace(declared.pop(each.name.casefold()), name=each.name)
            if each.name.casefold() in declared
            else each
            for each in self.template.parameters(self.host.registry, self.skill)
        ]
        # One that is declared and unused may be passed, for the functions that the template calls, but need not be.
        return used + [dataclasses.replace(each, default=None) if each.required else each for each in declared.values()]

    def callees(self) -> Sequence[Function]:
        return [*self.template.callees(self.host.registry, self.skill), *self._offered()]

    def _offered(self) -> list[Function]:
        if self.tools is None:
            return []
        offered = self.host.registry if self.tools.names is None else self.host.registry.select(self.tools.names)
        running = {each.qualified_name for each in (self, *running_functions())}
        return [each for each in offered if each.qualified_name not in running]

    def identity(self) -> Any:
        return [self.qualified_name, self.template.source, self.settings]

    def using(self, **settings: Any) -> Self:
        """An unregistered copy with another model or other settings: `fn.using(model="local", temperature=0)`."""
        return self.changed(settings={**self.settings, **model_settings.checked(settings)})

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[dict[str, Any], Mapping[str, Any]]:
        if not kwargs:
            return super().bind(args, kwargs)
        parameters = self.parameters
        settings = {
            name: kwargs[name] for name in kwargs.keys() & model_settings.SETTING_NAMES if not parameters.find(name)
        }
        arguments = {name: value for name, value in kwargs.items() if name not in settings}
        return parameters.named(self.qualified_name, args, arguments), model_settings.checked(
            dict(sorted(settings.items()))
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        is_plain = type(self.template) is KernelTemplate and not (self.template.calls or self.tools or self.confirm)
        block = bridge.block_if_needed if is_plain and self.host.gateway.recording else bridge.block
        return block(self.invoke(*self._from_user(args, kwargs)))

    def render(self, /, *args: Any, **kwargs: Any) -> Preview:
        """The messages that this call would send. No request is made.

        Python functions in the template do run. Prompts, and functions that need approval, get a placeholder.
        """
        preview = bridge.block(self.preview(self.bind(args, kwargs)[0]))
        if preview.not_run:
            warn(f"render did not run {', '.join(preview.not_run)}. A placeholder stands for the result.")
        return preview

    async def preview(self, arguments: Mapping[str, Any], *, runs_code: bool = True) -> Preview:
        """`render` on the engine. Without `runs_code`, every call in the template gets a placeholder."""
        preview = Preview()

        async def call(callee: Function, arguments: dict[str, Any]) -> Any:
            if runs_code and callee.kind == "native" and not callee.confirm:
                preview.ran.append(callee.qualified_name)
                return await callee.invoke(arguments)
            preview.not_run.append(callee.qualified_name)
            return f"[the result of {callee.qualified_name}]"

        values = {**self.parameters.checked(self.qualified_name, arguments), **self.fixed}
        preview[:], preview.inserted = await self._prompt(values, call)
        return preview

    async def _prompt(self, values: Mapping[str, Any], call: Caller) -> Prompt:
        prompt = await self.template.render(values, self.host.registry, self.skill, call)
        if not self.system:
            return prompt
        inserted = [each._replace(message=each.message + 1) for each in prompt.inserted]
        return Prompt([{"role": "system", "content": self.system}, *prompt.messages], inserted)

    def request(self, messages: list[Message], settings: Mapping[str, Any]) -> Request:
        typed = {"response_format": self._result_type.response_format} if self._result_type else {}
        return {**self.settings, **settings, **typed, "messages": messages}

    async def rehearse(self, values: dict[str, Any], call: Caller) -> Request:
        return self.request((await self._prompt(values, call)).messages, {})

    async def run(self, values: dict[str, Any], invocation: Invocation) -> Any:
        gateway, tools = self.host.gateway, self._offered()
        prompt = await self._prompt(values, _invoke)
        if not prompt.messages:
            raise TemplateError(f"The prompt of {self.qualified_name} came out empty.")
        if invocation.on_settled and not tools:
            invocation.on_settled()
        on_text = None if self._result_type else invocation.on_text  # a typed reply may yet be repaired

        def ask(messages: list[Message]) -> Awaitable[Reply]:
            request = self.request(messages, invocation.settings)
            if self.tools and tools:
                limit = {} if self.tools.max_rounds is None else {"max_turns": self.tools.max_rounds + 1}
                has_called = any(each["role"] == "tool" for each in messages)  # a repair must not force another call
                choice = "auto" if has_called and self.tools.choice == "required" else self.tools.choice
                return self.host._converse({**request, "tool_choice": choice, **limit}, tools, on_text)
            return gateway.complete(request, on_text, details={"inserted": prompt.inserted})

        if self._result_type:
            return await ask_until_valid(gateway, ask, prompt.messages, self._result_type.read)
        reply = await ask(prompt.messages)
        if reply.calls and not reply.text.strip():
            raise ReplyError("The model called a function instead of answering, though it was offered none.")
        return reply.text

    def docstring(self) -> str:
        prompt = textwrap.indent(clip(self.template.source, 2000), "    ")
        return f"{super().docstring()}\n\nPrompt:\n{prompt}".strip()


def _invoke(callee: Function, arguments: dict[str, Any]) -> Awaitable[Any]:
    return callee.invoke(arguments)


def from_prompt(
    host: Host,
    prompt: str,
    *,
    parameters: Mapping[str, str],
    defaults: Mapping[str, Any],
    tools: Sequence[str] | None,
    **options: Any,
) -> SemanticFunction:
    """A function from a prompt in our own language, with descriptions and defaults for its variables."""
    offered = ToolUse([tools] if isinstance(tools, str) else list(tools)) if tools else None
    function = SemanticFunction(host, KernelTemplate(prompt), tools=offered, **options)
    return function.changed(declared=_declared(function.parameters, parameters, defaults))


def _declared(
    used: Sequence[Parameter], descriptions: Mapping[str, str], defaults: Mapping[str, Any]
) -> list[Parameter]:
    """Some of a template's parameters, with the descriptions and defaults that the user gave them."""
    by_name = {each.name.casefold(): each for each in used}
    declared: dict[str, Parameter] = {}
    facts: dict[str, Mapping[str, Any]] = {"description": descriptions, "default": defaults}
    for fact, values in facts.items():
        for name, value in values.items():
            if (key := name.casefold()) not in by_name:
                raise ArgumentError(f"The prompt has no parameter {name!r} to take a {fact}.{suggest(name, by_name)}")
            declared[key] = dataclasses.replace(declared.get(key, by_name[key]), **{fact: value})
    return list(declared.values())
