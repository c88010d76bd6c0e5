"""Liquid prompts. Liquid has no function calls."""

import functools
import io
import re
from collections.abc import Callable
from typing import Any, TextIO

import liquid
from liquid.builtin import content, output
from liquid.builtin.tags.echo_tag import EchoTag
from liquid.exceptions import LiquidError

from sk_magics.base.errors import TemplateError
from sk_magics.formats.languages.rendering import LibraryTemplate, Rendered, Run, current_run

MAX_LOOP_TURNS = 1_000_000

_ASKED_ABOUT = re.compile(r"\b(?:if|elsif|unless|and|or)\s+([\w-]+)\s*(?:-?%\}|and\b|or\b)|([\w-]+)\s*\|\s*default\b")


class _OwnText(content.ContentNode):
    def render_to_output(self, _: liquid.RenderContext, buffer: TextIO) -> int:
        return buffer.write(current_run().own(self.text))


class _Shown(output.OutputNode):
    def render_to_output(self, context: liquid.RenderContext, buffer: TextIO) -> int:
        value = self.expression.evaluate(context)
        value = str(value) if isinstance(value, liquid.Undefined) else value  # which raises
        return buffer.write(current_run().shown(value, str(self.expression)))


class _Outputs(io.StringIO):
    """Keeps each output as the object that it is."""

    def __init__(self) -> None:
        self.written: list[str] = []

    def write(self, text: str) -> int:
        self.written.append(text)
        return len(text)


class _Missing(liquid.FalsyStrictUndefined):
    """An error when it is shown or used, and nil in a condition or before `default`."""

    force_liquid_default = True
    allowed_properties = liquid.FalsyStrictUndefined.allowed_properties | {"force_liquid_default"}


def _counted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def counted(subject: Any, *arguments: Any, **named: Any) -> Any:
        budget = current_run().budget
        if not isinstance(subject, liquid.Undefined):
            budget.foresee(name, subject, arguments)
        return budget.built(function(subject, *arguments, **named))

    return counted


class _Environment(liquid.Environment):
    loop_iteration_limit = MAX_LOOP_TURNS

    def __init__(self) -> None:
        super().__init__(undefined=_Missing)
        del self.tags["include"], self.tags["render"]
        for tag, node_class in ((content.Literal, _OwnText), (output.Output, _Shown), (EchoTag, _Shown)):
            self.add_tag(type(tag.__name__, (tag,), {"node_class": node_class}))
        self.filters = {name: _counted(name, each) for name, each in self.filters.items()}


_ENVIRONMENT = _Environment()


class LiquidTemplate(LibraryTemplate):
    format = "liquid"

    def parse(self) -> None:
        try:
            self._parsed = _ENVIRONMENT.from_string(self.source)
            self.variables = dict.fromkeys(self._parsed.global_variables(include_partials=False))
        except LiquidError as error:
            raise self._error(error) from None
        self.tested = {tested or defaulted for tested, defaulted in _ASKED_ABOUT.findall(self.source)}

    def output(self, data: dict[str, Any], run: Run) -> Rendered:
        outputs = _Outputs()
        try:
            self._parsed.render_with_context(liquid.RenderContext(self._parsed, globals=data), outputs)
        except LiquidError as error:
            raise self._error(error) from None
        return run.joined(outputs.written)

    def _error(self, error: LiquidError) -> TemplateError:
        line = self.source.count("\n", 0, error.token.start_index) + 1 if error.token else None
        return TemplateError(f"Line {line}: {error.message}." if line else f"{error.message}.")
