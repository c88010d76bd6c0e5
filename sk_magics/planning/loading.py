"""A saved plan's text, in either format."""

from collections.abc import Collection

from sk_magics.base.wire import decode
from sk_magics.functions.registry import Registry
from sk_magics.planning import as_json, from_xml
from sk_magics.planning.draft import Draft
from sk_magics.planning.errors import PlanError

MAX_PLAN_CHARACTERS = 10_000_000


def load(text: str, registry: Registry, input_names: Collection[str]) -> Draft:
    if not isinstance(text, str):
        raise PlanError("load_plan takes the plan's text. For a file, pass path.read_text().")
    if len(text) > MAX_PLAN_CHARACTERS:
        raise PlanError(f"A plan may have {MAX_PLAN_CHARACTERS:,} characters. Pass long texts as inputs.")
    text = text.removeprefix("\ufeff")
    if not text.lstrip().startswith(("{", "[")):
        return from_xml.read(text, registry, input_names)
    try:
        document = decode(text)
    except ValueError as error:
        raise PlanError(f"The plan is not valid JSON: {error}.") from None
    return as_json.read(document)
