"""Reading the plan XML of Semantic Kernel's 2023 planners."""

import re
from collections.abc import Collection
from typing import Any
from xml.etree import ElementTree

from sk_magics.base.errors import SkError
from sk_magics.functions.registry import Registry
from sk_magics.planning.arguments import Join, Ref
from sk_magics.planning.checks import MAX_STEPS
from sk_magics.planning.draft import Draft
from sk_magics.planning.errors import PlanError
from sk_magics.planning.step import Step

_START = re.compile(r"<(?:goal|plan)[\s>/]", re.IGNORECASE)
_END = re.compile(r"</(?:goal|plan)\s*+>|<plan\s*+/>", re.IGNORECASE)
_VARIABLE = re.compile(r"\$([^\W\d]\w*+)")
_VARIABLE_LIST = re.compile(r"\$\w++(?:[,;]\$\w++)++")
_CONTROL_FLOW = ("if", "else", "while")


def _document(text: str) -> ElementTree.Element:
    """The goal and the plan, without any prose, code fence or DOCTYPE around them. So no entity can be declared."""
    start, ends = _START.search(text), list(_END.finditer(text))
    if not start:
        raise PlanError("The text is neither a plan in JSON nor Semantic Kernel's <plan> XML.")
    try:
        return ElementTree.fromstring(f"<root>{text[start.start() : ends[-1].end() if ends else None]}</root>")
    except (ElementTree.ParseError, ValueError) as error:
        raise PlanError(f"The plan is not well-formed XML: {error}.") from None


def read(text: str, registry: Registry, input_names: Collection[str]) -> Draft:
    root = _document(text)
    by_tag = {each.tag.lower(): each for each in root.iter()}
    for tag in _CONTROL_FLOW:
        if tag in by_tag:
            raise PlanError(f"The plan uses <{tag}>. Conditions and loops are not supported: use Python or a chat.")
    if "plan" not in by_tag or len(by_tag["plan"]) > MAX_STEPS:
        raise PlanError(f"The XML must have a <plan> element, with at most {MAX_STEPS:,} steps.")
    if sum(each.tag.lower() == "plan" for each in root.iter()) > 1:
        raise PlanError("The text holds several <plan> elements. Give one.")
    goal = (by_tag["goal"].text or "").strip() if "goal" in by_tag else ""
    reader = _Reader(registry, input_names, goal)
    for element in by_tag["plan"]:
        if len(element):
            raise PlanError(f"<{element.tag[:60]}> holds other elements. Steps cannot be nested.")
        if element.tag.lower().startswith("function."):
            reader.add(element)
        elif element.tag.lower() != "goal":
            raise PlanError(f"The plan holds <{element.tag[:60]}>, and only <function.Skill.Name> can be a step.")
    return Draft(goal, reader.steps, reader.output())


class _Reader:
    """Turns the original's shared variables and implicit input into references."""

    def __init__(self, registry: Registry, input_names: Collection[str], goal: str) -> None:
        self.steps: list[Step] = []
        self._registry, self._has_goal = registry, bool(goal)
        self._taken = set(input_names)
        self._variables = {name.casefold(): Ref(name) for name in input_names}
        self._previous: Any = self._variables.get("input") or goal or None
        self._appended: list[Ref] = []

    def add(self, element: ElementTree.Element) -> None:
        name = element.tag[len("function.") :]
        attributes = {key.casefold(): value for key, value in element.attrib.items()}
        stored_as, appended_as = attributes.pop("setcontextvariable", ""), attributes.pop("appendtoresult", "")
        args = {key: self._argument(value) for key, value in attributes.items()}
        try:
            function = self._registry.get(name)
        except SkError as error:
            raise PlanError(f"Step {len(self.steps) + 1}: {error}") from None
        main = function.parameters.find("input") or next(iter(function.parameters), None)
        given = args.pop("input", self._previous if main and (main.required or main.name == "input") else None)
        if main and given is not None:
            args.setdefault(main.name.casefold(), given)
        for parameter in function.parameters:
            if (key := parameter.name.casefold()) in self._variables:
                args.setdefault(key, self._variables[key])
        step_id = f"step{len(self.steps) + 1}"
        while step_id in self._taken:
            step_id += "_"
        self.steps.append(Step(step_id, function.qualified_name, args))
        self._previous = Ref(step_id)
        self._variables.update(
            {each.lstrip("$").casefold(): self._previous for each in (stored_as, appended_as) if each}
        )
        self._appended += [self._previous] if appended_as else []

    def _argument(self, value: str) -> Any:
        if self._has_goal and _VARIABLE_LIST.fullmatch(value):  # the first planner's way to run values together
            value = re.sub("[,;]", "", value)
        parts: list[Any] = []
        for at, piece in enumerate(_VARIABLE.split(value)):
            if at % 2 == 0:
                parts += [piece] if piece else []
            else:  # an unknown name stays a reference, for the checks to report
                is_implicit = piece.casefold() == "input" and self._previous is not None
                parts.append(self._variables.get(piece.casefold()) or (self._previous if is_implicit else Ref(piece)))
        return Join(tuple(parts)) if len(parts) > 1 else parts[0] if parts else ""

    def output(self) -> Any:
        if len(self._appended) > 1:
            return Join(tuple(part for each in self._appended for part in ("\n", each))[1:])
        return self._appended[0] if self._appended else Ref(self.steps[-1].id if self.steps else "")
