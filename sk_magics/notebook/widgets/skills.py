"""The skill browser."""

import keyword
from typing import Any

import traitlets

from sk_magics.base import bridge
from sk_magics.base.text import clip
from sk_magics.functions.approval import approvals_by
from sk_magics.functions.function import Function, Invocation
from sk_magics.functions.semantic import SemanticFunction
from sk_magics.kernel import Kernel
from sk_magics.notebook.throttle import Throttled
from sk_magics.notebook.views.parts import value_text
from sk_magics.notebook.widgets.fields import field, from_typed
from sk_magics.notebook.widgets.panel import Panel
from sk_magics.web.assets import script
from sk_magics.web.markup import MAX_SHOWN, encodable

_MAX_LISTED = 300


class SkillsPanel(Panel):
    _esm = script("messages.js", "widget.js", "form.js", "skills.js", "skills.css")
    streamed = traitlets.Unicode().tag(sync=True)

    def __init__(self, kernel: Kernel, search: str) -> None:
        self._kernel, self._search, self._chosen = kernel, search, ""
        super().__init__()

    def current_state(self) -> Any:
        found = self._kernel.functions.search(self._search)
        chosen = next((each for each in found if each.qualified_name == self._chosen), found[0] if found else None)
        listed = [[each.skill, each.name, each.kind, clip(each.description, 80)] for each in found[:_MAX_LISTED]]
        return {"search": self._search, "count": len(found), "listed": listed, "chosen": chosen and _described(chosen)}

    def do_search(self, text: str) -> None:
        self._search = text
        self.redraw.now()

    def do_select(self, name: str) -> None:
        self._chosen = name
        self.redraw.now()

    def do_preview(self, name: str, typed: dict[str, str]) -> Any:
        """The prompt, with a stand-in for each field that is still empty. No code runs."""
        function = self._kernel[name]
        blanks = {each.name: f"‹{each.name}›" for each in function.parameters if each.required}  # noqa: RUF001
        preview = bridge.block(function.preview(blanks | _arguments(function, typed), runs_code=False))
        messages = [{**each, "content": clip(each["content"], MAX_SHOWN)} for each in preview]
        return {"messages": messages, "inserted": preview.inserted}

    def do_call(self, name: str, typed: dict[str, str]) -> Any:
        function, text = self._kernel[name], ""
        redraw = Throttled(lambda: self.set_trait("streamed", encodable(text)))

        def on_text(piece: str) -> None:
            nonlocal text
            text = (text + piece)[-MAX_SHOWN:]
            redraw.soon()

        # The click is the user's own call. Calls nested in it have no keyboard to ask at.
        invocation, arguments = Invocation(is_approved=True, on_text=on_text), _arguments(function, typed)
        try:
            with approvals_by(self._kernel.approve or "pause"):
                value = bridge.block(function.invoke(arguments, invocation))
        finally:
            text = ""
            redraw.now()
        assert invocation.span
        return {
            "value": value_text(value, MAX_SHOWN),
            "seconds": invocation.span.seconds,
            "usage": invocation.span.usage.to_json(),
            "python": f"sk.get_kernel()[{name!r}]({', '.join(_keyword(*each) for each in arguments.items())})",
        }


def _described(function: Function) -> dict[str, Any]:
    return {
        "name": function.qualified_name,
        "kind": function.kind,
        "description": clip(function.description, 2000),
        "confirm": function.confirm,
        "fields": list(map(field, function.parameters)),
        "tool": function.tool,
        "template": clip(function.template.source, MAX_SHOWN) if isinstance(function, SemanticFunction) else None,
    }


def _arguments(function: Function, typed: dict[str, str]) -> dict[str, Any]:
    return {name: from_typed(function, name, text) for name, text in typed.items() if text}


def _keyword(name: str, value: Any) -> str:
    return f"{name}={value!r}" if name.isidentifier() and not keyword.iskeyword(name) else f"**{ {name: value}!r}"
