"""Liquid prompts. Liquid has no function calls."""

import functools
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

import liquid
from liquid.ast import Node
from liquid.builtin import content, output
from liquid.builtin.expressions import BooleanExpression, FilteredExpression, Path
from liquid.builtin.expressions.logical import LogicalAndExpression, LogicalOrExpression
from liquid.builtin.expressions.primitive import RangeLiteral
from liquid.builtin.tags.echo_tag import EchoTag
from liquid.exceptions import LiquidError
from liquid.expression import Expression

from sk_magics.base.errors import TemplateError
from sk_magics.formats.languages.rendering import LibraryTemplate, Rendered, Run, current_run

MAX_LOOP_TURNS = 1_000_000


class _OwnText(content.ContentNode):
    def render_to_output(self, _: liquid.RenderContext, buffer: TextIO) -> int:
        return buffer.write(current_run().own(self.text))


class _Shown(output.OutputNode):
    def render_to_output(self, context: liquid.RenderContext, buffer: TextIO) -> int:
        value = self.expression.evaluate(context)
        value = str(value) if isinstance(value, liquid.Undefined) else value  # which raises
        return buffer.write(current_run().shown(value, str(self.expression)))


class _CountedRange(RangeLiteral):
    __slots__ = ()

    def evaluate(self, context: liquid.RenderContext) -> range:
        numbers: range = current_run().budget.built(super().evaluate(context))
        return numbers


class _Context(liquid.RenderContext):
    def get(self, *arguments: Any, **named: Any) -> object:
        current_run().budget.step()
        return super().get(*arguments, **named)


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


def _expressions(nodes: Iterable[Node], context: liquid.RenderContext) -> Iterator[Expression]:
    for node in nodes:
        pending = list(node.expressions())
        while pending:
            yield (expression := pending.pop())
            pending += expression.children()
        yield from _expressions(node.children(context, include_partials=False), context)


def _asked_about(expression: Expression) -> Iterable[Expression]:
    """The parts of an expression whose absence the template deals with."""
    if isinstance(expression, FilteredExpression):
        return [expression.left] if expression.filters and expression.filters[0].name == "default" else []
    is_condition = isinstance(expression, BooleanExpression | LogicalAndExpression | LogicalOrExpression)
    return expression.children() if is_condition else []


_ENVIRONMENT = _Environment()


class LiquidTemplate(LibraryTemplate):
    format = "liquid"

    def parse(self) -> None:
        try:
            self._parsed = _ENVIRONMENT.from_string(self.source)
            self.variables = dict.fromkeys(self._parsed.global_variables(include_partials=False))
        except LiquidError as error:
            raise self._error(error) from None
        for expression in _expressions(self._parsed.nodes, liquid.RenderContext(self._parsed)):
            self.tested.update(str(each) for each in _asked_about(expression) if isinstance(each, Path))
            if isinstance(expression, RangeLiteral):
                expression.__class__ = _CountedRange  # the parser has no hook for expressions

    def output(self, data: dict[str, Any], run: Run) -> Rendered:
        outputs = _Outputs()
        try:
            self._parsed.render_with_context(_Context(self._parsed, globals=data), outputs)
        except LiquidError as error:
            raise self._error(error) from None
        return run.joined(outputs.written)

    def _error(self, error: LiquidError) -> TemplateError:
        line = self.source.count("\n", 0, error.token.start_index) + 1 if error.token else None
        return TemplateError(f"Line {line}: {error.message}." if line else f"{error.message}.")
