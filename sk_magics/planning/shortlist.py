"""Choosing, by embedding, the few functions out of many that a goal may need."""

import itertools
import re
from collections.abc import Sequence

from sk_magics.base.errors import ModelError
from sk_magics.functions.function import Function
from sk_magics.models.gateway import Gateway
from sk_magics.models.vectors import similarity
from sk_magics.planning.errors import PlanError

_CLAUSE_BREAK = re.compile(r"[,;:.\n]\s|\s(?:and|then)\s")
_MAX_CLAUSES, _MAX_CHARACTERS = 8, 1000


async def shortlist(goal: str, functions: Sequence[Function], gateway: Gateway, size: int) -> list[Function]:
    """The goal and each of its clauses take turns to pick, so that one topic cannot crowd out the other steps."""
    goal = goal[:_MAX_CHARACTERS]
    clauses = [clause for clause in _CLAUSE_BREAK.split(goal) if clause.strip()][:_MAX_CLAUSES]
    queries = list(dict.fromkeys([goal, *clauses]))
    texts = [f"{each.name.replace('_', ' ')}: {each.description}"[:_MAX_CHARACTERS] for each in functions]
    try:
        vectors = await gateway.embed([*queries, *texts])
    except ModelError as error:
        advice = "Choose fewer with skills=[...], or set an embedding_model."
        raise PlanError(
            f"{len(functions)} functions need a shortlist, and embedding failed. {advice}\n{error}"
        ) from error
    rankings = []
    for query in vectors[: len(queries)]:
        scores = [similarity(query, vector) for vector in vectors[len(queries) :]]
        rankings.append(sorted(range(len(functions)), key=scores.__getitem__, reverse=True))
    picked = dict.fromkeys(itertools.chain.from_iterable(zip(*rankings, strict=True)))
    return [functions[at] for at in sorted(itertools.islice(picked, size))]
