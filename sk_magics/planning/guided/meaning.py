"""Which registered function a sketched call stands for, if any."""

from sk_magics.functions.function import Function
from sk_magics.planning.guided.evidence import Evidence, spoken
from sk_magics.planning.guided.sketch import Call

_SAME_MEANING = 0.38  # a made-up name is this like the function that it stands for
_SAME_NAME = 0.43  # or this like its name alone
_SAME_OPERATION = 0.55
_UNRELATED = 0.08  # a function that is less like its comment does something else
_CLEARLY_CLOSER = 0.15  # the lead with which embeddings overrule the model

# Python's own operations, which a model uses whatever it is offered.
_OPERATIONS = {
    "add": "add, plus: add two numbers",
    "subtract": "subtract, minus: take one number from another",
    "multiply": "multiply, times: the product of two numbers",
    "divide": "divide: divide one number by another",
    "power": "power: raise a number to a power",
    "sum": "sum: add up a list",
    "len": "length: count the items",
    "max": "maximum: the largest",
    "min": "minimum: the smallest",
}


async def meant(call: Call, evidence: Evidence) -> Function | None:
    name, comment = spoken(call.name), call.comment or spoken(call.name)
    named = [each for each in evidence.vectors if spoken(each.name) == name]
    if not named:
        return await (_for_operation(name, evidence) if name in _OPERATIONS else _for_made_up(name, comment, evidence))
    (likeness,) = await evidence.compare(comment)
    own, best = (max(among, key=likeness.__getitem__) for among in (named, likeness))
    if not call.is_alone or call.comment.casefold().startswith(f"{name} "):
        return own
    if likeness[best] >= max(likeness[own] + _CLEARLY_CLOSER, _SAME_MEANING):
        return best
    return own if likeness[own] >= _UNRELATED else None


async def _for_operation(name: str, evidence: Evidence) -> Function | None:
    """All arithmetic is alike to an embedding, so a function must be nearer to this operation than to any other."""
    likeness = dict(zip(_OPERATIONS, await evidence.compare(*_OPERATIONS.values()), strict=True))
    own = {each: like for each, like in likeness[name].items() if all(like >= to[each] for to in likeness.values())}
    return _best(own, _SAME_OPERATION)


async def _for_made_up(name: str, comment: str, evidence: Evidence) -> Function | None:
    alone, in_context = await evidence.compare(name, f"{name}: {comment}")
    likeness = {each: (alone[each] + in_context[each]) / 2 for each in alone}
    return _best(likeness, _SAME_MEANING) or _best(await evidence.compare_names(name), _SAME_NAME)


def _best(likeness: dict[Function, float], floor: float) -> Function | None:
    return max((each for each in likeness if likeness[each] >= floor), key=likeness.__getitem__, default=None)
