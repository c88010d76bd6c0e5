"""How sure a mean score is."""

import math
import statistics
from collections.abc import Sequence

_Z = statistics.NormalDist().inv_cdf(0.975)


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """At 95%: Wilson's for right or wrong, which holds up near 0 and 1, and Student's for other scores."""
    n, mean = len(scores), statistics.fmean(scores)
    if set(scores) <= {0, 1}:
        middle, spread = mean + _Z**2 / (2 * n), _Z * math.sqrt(mean * (1 - mean) / n + _Z**2 / (4 * n**2))
        return max((middle - spread) / (1 + _Z**2 / n), 0), min((middle + spread) / (1 + _Z**2 / n), 1)
    if n == 1:
        return -math.inf, math.inf
    # The standard library has no t distribution. This series is within 1% of it from three degrees of freedom.
    z, freedom = _Z, n - 1
    terms = ((z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    t = {1: 12.706, 2: 4.303}.get(freedom) or z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    spread = t * statistics.stdev(scores) / math.sqrt(n)
    return mean - spread, mean + spread
