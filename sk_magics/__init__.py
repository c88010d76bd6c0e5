"""Semantic Kernel's ideas, native to the notebook. Start with `%load_ext sk_magics`, or with `Kernel()`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from sk_magics.base.errors import (
        ApprovalError,
        ArgumentError,
        LimitError,
        ModelError,
        RecordingError,
        ReplyError,
        SkError,
        SkWarning,
        TemplateError,
    )
    from sk_magics.base.text import to_text
    from sk_magics.base.usage import Usage
    from sk_magics.batch.compare import compare
    from sk_magics.batch.errors import MapError
    from sk_magics.chat.chat import Chat
    from sk_magics.chat.reducers import SummarizingReducer, TokenBudgetReducer, ToolTurnReducer
    from sk_magics.connectors.mcp.server import McpError
    from sk_magics.functions.function import Function
    from sk_magics.functions.metadata import MetadataProvider
    from sk_magics.functions.native import mark
    from sk_magics.functions.run import Run
    from sk_magics.kernel import Kernel, get_kernel
    from sk_magics.memory.records import Hit
    from sk_magics.notebook.display import show
    from sk_magics.planning.errors import PlanError
    from sk_magics.planning.plan import Plan
    from sk_magics.tracing.trace import Trace

# Each name is imported on first use, so that loading the extension is instant.
_MODULES = {
    "base.errors": "ApprovalError ArgumentError LimitError ModelError RecordingError ReplyError SkError SkWarning "
    "TemplateError",
    "base.text": "to_text",
    "base.usage": "Usage",
    "batch.compare": "compare",
    "batch.errors": "MapError",
    "chat.chat": "Chat",
    "chat.reducers": "SummarizingReducer TokenBudgetReducer ToolTurnReducer",
    "connectors.mcp.server": "McpError",
    "functions.function": "Function",
    "functions.metadata": "MetadataProvider",
    "functions.native": "mark",
    "functions.run": "Run",
    "kernel": "Kernel get_kernel",
    "memory.records": "Hit",
    "notebook.display": "show",
    "planning.errors": "PlanError",
    "planning.plan": "Plan",
    "tracing.trace": "Trace",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = [
    "ApprovalError", "ArgumentError", "Chat", "Function", "Hit", "Kernel", "LimitError", "MapError", "McpError",
    "MetadataProvider", "ModelError", "Plan", "PlanError", "RecordingError", "ReplyError", "Run", "SkError",
    "SkWarning", "SummarizingReducer", "TemplateError", "TokenBudgetReducer", "ToolTurnReducer", "Trace", "Usage",
    "compare", "get_kernel", "mark", "show", "to_text",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: "InteractiveShell") -> None:
    from sk_magics.notebook import extension

    extension.load(shell)


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    from sk_magics.notebook import extension

    extension.unload(shell)
