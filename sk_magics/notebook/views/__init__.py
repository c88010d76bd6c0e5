"""Static HTML, which is what a saved notebook keeps.

A view is the same in a live run and in its replay, so it holds no timing, id or run number. It uses only inline
styles and `<details>`, which survive in an untrusted notebook.
"""

import importlib

# The type, and the function in this package that draws it. Both go by name, so that neither is imported early.
VIEWS = {
    "sk_magics.batch.compare.Comparison": "tables.comparison_html",
    "sk_magics.chat.chat.Chat": "chat.chat_html",
    "sk_magics.functions.registry.FunctionList": "tables.functions_html",
    "sk_magics.functions.run.Run": "chat.run_html",
    "sk_magics.memory.records.Hits": "memory.hits_html",
    "sk_magics.models.status.Status": "tables.status_html",
    "sk_magics.planning.plan.Plan": "plan.plan_html",
    "sk_magics.tracing.trace.Trace": "trace.trace_html",
}


def draw(thing: object) -> str:
    names = (f"{each.__module__}.{each.__name__}" for each in type(thing).__mro__)
    module, function = next(VIEWS[name] for name in names if name in VIEWS).split(".")
    html: str = getattr(importlib.import_module(f"{__name__}.{module}"), function)(thing)
    return html
