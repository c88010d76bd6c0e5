"""Plans as Python code. Whatever a model or a file wrote becomes a literal, a comment or a made-safe name."""

import keyword
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sk_magics.functions.function import Function
from sk_magics.functions.host import Host
from sk_magics.planning import arguments, as_json
from sk_magics.planning.draft import Draft
from sk_magics.planning.step import Step


class _Code(str):
    """Source text, which `repr` leaves as it is."""

    __repr__ = str.__str__


def _is_name(text: str) -> bool:
    is_reserved = keyword.iskeyword(text) or text == "__debug__"
    return text.isidentifier() and not is_reserved and unicodedata.normalize("NFKC", text) == text


def _variables(names: Iterable[str]) -> dict[str, _Code]:
    taken, variables = {"kernel", "sk", "float"}, {}
    for name in names:
        variable = name if _is_name(name) else "step_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        if variable in taken:
            variable += f"_{len(taken)}"
        while variable in taken:
            variable += "_"
        taken.add(variable)
        variables[name] = _Code(variable)
    return variables


def write(draft: Draft, functions: Mapping[Step, Function], input_names: Sequence[str], host: Host) -> str:
    variables = _variables([*input_names, *(step.id for step in draft.steps)])
    has_joins = False

    def join(parts: tuple[Any, ...]) -> _Code:
        nonlocal has_joins
        has_joins = True
        return _Code(" + ".join(repr(part) if type(part) is str else f"sk.to_text({part!r})" for part in parts) or "''")

    def code(argument: Any) -> str:
        return repr(arguments.rebuilt(argument, variables.__getitem__, join))

    body = []
    for step in draft.steps:
        args = {name: arguments.from_json(each) for name, each in as_json.storable_args(step, functions[step]).items()}
        listed = [
            f"{name}={code(each)}" if _is_name(name) else f"**{{{name!r}: {code(each)}}}" for name, each in args.items()
        ]
        note = "  # needs approval in a plan, but not when called like this" if functions[step].confirm else ""
        body.append(f"    {variables[step.id]} = kernel[{functions[step].qualified_name!r}]({', '.join(listed)}){note}")
    body.append(f"    return {code(draft.output)}")
    goal = "".join(character if character.isprintable() else " " for character in draft.goal[:1000])
    head = ["import sk_magics as sk", ""] if host.is_shared or has_joins else []
    head += ["kernel = sk.get_kernel()", "", ""] if host.is_shared else []
    comment = [f"    # {line}" for line in textwrap.wrap(goal, 100)]
    parameters = ", ".join(variables[name] for name in input_names)
    given = ", ".join(name if _is_name(name) else f"globals()[{name!r}]" for name in input_names)
    return "\n".join(
        [*head, f"def run_plan({parameters}):", *comment, *body, "", "", f"result = run_plan({given})", ""]
    )
