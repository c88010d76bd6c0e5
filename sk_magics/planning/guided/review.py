"""Holds a sketch against the task: which function each call means, which calls nobody asked for, and what is missed."""

from dataclasses import dataclass, field

from sk_magics.functions.function import Function
from sk_magics.planning.guided.evidence import Evidence, spoken
from sk_magics.planning.guided.goal import WORD, Task, Value
from sk_magics.planning.guided.sketch import Call

_SAME_MEANING = 0.38  # a made-up name is this like the function that it stands for
_UNRELATED = 0.08  # a function that is less like its comment does something else
_CLEARLY_CLOSER = 0.15  # the lead with which embeddings overrule the model
_ASKED_FOR = 0.12  # the gain that keeps a call whose comment is not from the task
_MISSED = 0.22  # the gain that makes an unused function worth a second sketch


@dataclass
class Review:
    """`lacking` holds the comments of calls that the task asks for and no function can make."""

    steps: dict[Call, Function] = field(default_factory=dict)
    lacking: list[str] = field(default_factory=list)
    missed: list[Function] = field(default_factory=list)
    is_mended: bool = False

    @property
    def wanted(self) -> list[Function]:
        return list(dict.fromkeys([*self.steps.values(), *self.missed]))


async def review(calls: list[Call], task: Task, evidence: Evidence) -> Review:
    found = Review()
    for call in calls:
        if function := await _meant(call, evidence):
            found.steps[call] = function
        elif _is_quoted(call.comment, task):
            found.lacking.append(call.comment)
    _drop_unasked(found.steps, task, evidence)
    _drop_repeats(found.steps, task)
    found.is_mended = len(found.steps) < len(calls)
    while gains := {each: evidence.gain(each, found.wanted) for each in evidence.vectors if each not in found.wanted}:
        best = max(gains, key=gains.__getitem__)
        if gains[best] < _MISSED:
            break
        found.missed.append(best)
    return found


async def _meant(call: Call, evidence: Evidence) -> Function | None:
    name, comment = spoken(call.name), call.comment or spoken(call.name)
    named = [each for each in evidence.vectors if spoken(each.name) == name]
    if not named:
        by_name = await evidence.compare(name)
        in_context = await evidence.compare(f"{name}: {comment}")
        likeness = {each: (by_name[each] + in_context[each]) / 2 for each in by_name}
        best = max(likeness, key=likeness.__getitem__)
        return best if likeness[best] >= _SAME_MEANING else None
    likeness = await evidence.compare(comment)
    own, best = (max(among, key=likeness.__getitem__) for among in (named, likeness))
    if not call.is_alone:
        return own
    if likeness[best] >= max(likeness[own] + _CLEARLY_CLOSER, _SAME_MEANING):
        return best
    return own if likeness[own] >= _UNRELATED else None


def _is_quoted(comment: str, task: Task) -> bool:
    """Whether most of a comment's letters are in words of the task. Four letters of a word stand for all its forms."""
    stems = {word.strip("`").casefold()[:4] for word in task.words}
    words = WORD.findall(comment.casefold())
    return sum(len(word) for word in words if word[:4] in stems) > 0.6 * sum(map(len, words))


def _drop_unasked(steps: dict[Call, Function], task: Task, evidence: Evidence) -> None:
    doubted = [call for call in reversed(steps) if not (call.is_alone and _is_quoted(call.comment, task))]
    while doubted and len(steps) > 1:
        gains = {call: evidence.gain(steps[call], steps.values()) for call in doubted}
        weakest = min(gains, key=gains.__getitem__)
        if gains[weakest] >= _ASKED_FOR:
            return
        doubted.remove(weakest)
        del steps[weakest]


def _drop_repeats(steps: dict[Call, Function], task: Task) -> None:
    """Keep the last of calls that do the same to the same values: a model that began in the wrong place starts over."""
    seen: list[tuple[Function, list[object]]] = []
    for call, function in reversed(list(steps.items())):
        sources = _sources(call)
        literals = [each for each in sources if isinstance(each, str | int | float)]
        times_asked = min((task.words.count(str(each)) for each in literals), default=1)
        if seen.count((function, sources)) >= max(times_asked, 1):
            del steps[call]
        seen.append((function, sources))


def _sources(call: Call, *, is_direct: bool = True) -> list[object]:
    """A call's own literals, and the inputs that reach it."""
    found: list[object] = []
    for argument in [*call.arguments, *call.keywords.values()]:
        if isinstance(argument, Call):
            found += _sources(argument, is_direct=False) or [argument]
        elif is_direct or isinstance(argument, Value):
            found.append(argument)
    return found
