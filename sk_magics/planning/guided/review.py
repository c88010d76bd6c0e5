"""Holds a sketch against the task: which calls nobody asked for, which cannot be made, and what is missed."""

from dataclasses import dataclass, field

from sk_magics.functions.function import Function
from sk_magics.planning.guided.evidence import Evidence
from sk_magics.planning.guided.goal import WORD, Task, Value
from sk_magics.planning.guided.meaning import meant
from sk_magics.planning.guided.sketch import Call

_ASKED_FOR = 0.12  # the gain that keeps a call whose comment is not from the task
_MISSED = 0.22  # the gain that makes an unused function worth a second sketch


@dataclass
class Review:
    """`invented` names the calls that no function can make. `lacking` has those that the task asks for, by name."""

    steps: dict[Call, Function] = field(default_factory=dict)
    invented: set[str] = field(default_factory=set)
    lacking: dict[str, str] = field(default_factory=dict)
    missed: list[Function] = field(default_factory=list)
    is_mended: bool = False

    @property
    def wanted(self) -> list[Function]:
        return list(dict.fromkeys([*self.steps.values(), *self.missed]))


async def review(calls: list[Call], task: Task, evidence: Evidence) -> Review:
    found = Review()
    for call in calls:
        if function := await meant(call, evidence):
            found.steps[call] = function
            continue
        found.invented.add(call.name)
        if _is_quoted(call.comment, task):
            found.lacking[call.name] = call.comment
    _drop_unasked(found.steps, task, evidence)
    _drop_repeats(found.steps, task)
    _drop_idle(found.steps)
    found.is_mended = len(found.steps) < len(calls)
    while gains := {each: evidence.gain(each, found.wanted) for each in evidence.vectors if each not in found.wanted}:
        best = max(gains, key=gains.__getitem__)
        if gains[best] < _MISSED:
            break
        found.missed.append(best)
    return found


def _is_quoted(comment: str, task: Task) -> bool:
    """Whether most of a comment's letters are in words of the task. Four letters of a word stand for all its forms."""
    stems = {word.strip("`").casefold()[:4] for word in task.words}
    words = WORD.findall(comment.casefold())
    return sum(len(word) for word in words if word[:4] in stems) > 0.6 * sum(map(len, words))


def _drop_unasked(steps: dict[Call, Function], task: Task, evidence: Evidence) -> None:
    def is_asked(call: Call) -> bool:
        others = {each for other in steps if other is not call for each in other.literals}
        has_own_particular = bool(set(call.literals).intersection(task.particulars) - others)
        return has_own_particular or (call.is_alone and _is_quoted(call.comment, task))

    doubted = [call for call in reversed(steps) if not is_asked(call)]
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
        times_asked = min(map(task.words.count, call.literals), default=1)
        if seen.count((function, sources)) >= max(times_asked, 1):
            del steps[call]
        seen.append((function, sources))


def _drop_idle(steps: dict[Call, Function]) -> None:
    """Drop a reading that nothing uses, such as today's date, with which a model likes to begin."""
    used = [each for call in steps for each in call.given]
    for call, function in list(steps.items())[:-1]:
        if not function.parameters and function.returns is not type(None) and not function.confirm and call not in used:
            del steps[call]


def _sources(call: Call, *, is_direct: bool = True) -> list[object]:
    """A call's own literals, and the inputs that reach it."""
    found: list[object] = []
    for argument in call.given:
        if isinstance(argument, Call):
            found += _sources(argument, is_direct=False) or [argument]
        elif is_direct or isinstance(argument, Value):
            found.append(argument)
    return found
