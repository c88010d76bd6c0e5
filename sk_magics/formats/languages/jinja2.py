"""Jinja2 prompts, in Jinja's sandbox."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jinja2
from jinja2 import meta, nodes, visitor
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range

from sk_magics.base.errors import TemplateError
from sk_magics.formats.languages.rendering import SHARED_HELPERS, LibraryTemplate, Rendered, Run, Use, current_run

_REFUSED = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends, nodes.EvalContextModifier)
_UNBOUNDED_METHODS = {"translate", "encode", "to_bytes", "fromkeys", "format_map"}


class _Missing(jinja2.StrictUndefined):
    """An error when it is shown or used, and false when a template asks whether it is there."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


def _counted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A filter that keeps within the budget."""
    subject_at = int(hasattr(function, "jinja_pass_arg"))

    @functools.wraps(function)
    def counted(*arguments: Any, **named: Any) -> Any:
        budget = current_run().budget
        budget.foresee(name, arguments[subject_at], [*arguments[subject_at + 1 :], *named.values()])
        result = function(*arguments, **named)
        if isinstance(result, Iterator):
            result = [budget.built(each) for each in result]
        return budget.built(str.__str__(result) if hasattr(result, "__html__") else result)  # Markup escapes others

    return counted


def _steps(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        current_run().budget.step()
        yield item


_HOOKS: dict[str, Callable[..., Any]] = {
    "own text": lambda _, text: current_run().own(text),
    "shown value": lambda _, value, name: current_run().shown(_defined(value), name),
    "built value": lambda _, value: current_run().budget.built(value),
    "loop steps": lambda _, items: _steps(items),
    "kernel call": lambda _, name, /, *given, **named: current_run().call(
        name, [*map(_defined, given)], {key: _defined(value) for key, value in named.items()}
    ),
}
"""Filters that `_Rewriter` puts in. No template can spell their names."""


def _defined(value: Any) -> Any:
    return str(value) if isinstance(value, jinja2.Undefined) else value  # which raises


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self) -> None:
        super().__init__(undefined=_Missing, optimized=False, extensions=["jinja2.ext.loopcontrols"])
        self.globals.clear()  # they are helpers, so that a variable may be called `range`
        self.filters = {name: _counted(name, each) for name, each in self.filters.items() if name != "random"}
        self.filters.update({name: jinja2.pass_context(hook) for name, hook in _HOOKS.items()})
        self.policies["json.dumps_kwargs"] = {"ensure_ascii": False}

    def concat(self, outputs: Iterable[str]) -> str:
        return current_run().joined(outputs)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # `order.items` means the order's items, not the method of its dict.
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        is_ours = isinstance(obj, Rendered) and not hasattr(str, attr)
        return not is_ours and attr not in _UNBOUNDED_METHODS and super().is_safe_attribute(obj, attr, value)

    def call_binop(self, context: Context, symbol: str, left: Any, right: Any) -> Any:
        budget = current_run().budget
        budget.foresee(symbol, left, [right])
        if symbol == "*":
            budget.foresee(symbol, right, [left])
        return budget.built(super().call_binop(context, symbol, left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        budget, method = current_run().budget, getattr(function, "__wrapped__", function)  # the sandbox wraps `format`
        name, subject = (getattr(method, each, None) for each in ("__name__", "__self__"))
        if name == "join" and arguments:
            budget.foresee(name, arguments[0], [subject])
        else:
            budget.foresee(str(name), subject, [*arguments, *named.values()])
        return budget.built(super().call(context, function, *arguments, **named))


class _Rewriter(visitor.NodeTransformer):
    """Sends each output, loop and built value through a hook."""

    def visit_Output(self, node: nodes.Output) -> nodes.Node:  # noqa: N802
        node.nodes = [
            _hooked("own text", nodes.Const(each.data))
            if isinstance(each, nodes.TemplateData)
            else _hooked("shown value", self.visit(each), nodes.Const(_label(each)))
            for each in node.nodes
        ]
        return node

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, _REFUSED):
            raise TemplateError(f"Line {node.lineno}: a prompt cannot include other files or switch escaping on.")
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _hooked("loop steps", node.iter)
        is_built = isinstance(node, nodes.Concat | nodes.List | nodes.Dict | nodes.Tuple | nodes.Getitem)
        return _hooked("built value", node) if is_built and getattr(node, "ctx", "load") == "load" else node


class _CallRewriter(visitor.NodeTransformer):
    """Turns calls of names that the template does not define into calls of helpers and registered functions."""

    def __init__(self, defined: set[str], uses: list[Use]) -> None:
        self._defined, self._uses = defined, uses

    def visit_Call(self, node: nodes.Call) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        if not isinstance(node.node, nodes.Name) or node.node.name in self._defined:
            return node
        self._uses.append(Use(node.node.name, len(node.args), [each.key for each in node.kwargs]))
        arguments = node.args, node.kwargs, node.dyn_args, node.dyn_kwargs
        return nodes.Filter(nodes.Const(node.node.name), "kernel call", *arguments, lineno=node.lineno)


def _hooked(hook: str, node: nodes.Node, *arguments: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, hook, list(arguments), [], None, None, lineno=node.lineno)


def _label(node: nodes.Node) -> str:
    name = node if isinstance(node, nodes.Name) else node.find(nodes.Name)
    return name.name if name else "value"


def _asked_about(tree: nodes.Template) -> Iterator[nodes.Node | None]:
    """The expressions whose absence the template deals with."""
    pending = [each.test for each in tree.find_all(nodes.If)] + [each.test for each in tree.find_all(nodes.CondExpr)]
    while pending:
        yield (test := pending.pop())
        if isinstance(test, nodes.Not | nodes.And | nodes.Or):
            pending += test.iter_child_nodes()
    for each in tree.find_all((nodes.Test, nodes.Filter)):
        if each.name in ("defined", "undefined", "default", "d"):
            yield each.node


_SANDBOX = _Sandbox()


class Jinja2Template(LibraryTemplate):
    format = "jinja2"
    truth = ("False", "True")
    helpers = SHARED_HELPERS | {
        "range": safe_range,
        "dict": dict,
        "namespace": jinja2.utils.Namespace,
        "cycler": jinja2.utils.Cycler,
        "joiner": jinja2.utils.Joiner,
        "get": lambda record, name, default="": record.get(name, default),
    }

    def parse(self) -> None:
        try:
            tree = _SANDBOX.parse(self.source)
            assigned = {each.name for each in tree.find_all(nodes.Name) if each.ctx != "load"}
            assigned |= {each.name for each in tree.find_all(nodes.Macro)}
            self.tested = {each.name for each in _asked_about(tree) if isinstance(each, nodes.Name)}
            # Jinja counts a variable that is set inside an `if` as one that may come from outside.
            self.tested |= {
                each.target.name for each in tree.find_all(nodes.Assign) if isinstance(each.target, nodes.Name)
            }
            _CallRewriter({*assigned, "caller", "loop", "super"}, self.uses).visit(_Rewriter().visit(tree))
            tree.set_environment(_SANDBOX).set_lineno(1)
            outside = meta.find_undeclared_variables(tree)
            self.variables = dict.fromkeys(each.name for each in tree.find_all(nodes.Name) if each.name in outside)
            self._compiled = _SANDBOX.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(f"Line {error.lineno}: {error.message}") from None
        except (SyntaxError, AssertionError) as error:  # Python's own limits on the code that Jinja writes
            raise TemplateError(f"The template cannot be compiled: {error}") from None

    def output(self, data: dict[str, Any], run: Run) -> Rendered:
        return run.joined(self._compiled.generate(data))
