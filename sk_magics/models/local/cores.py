"""How many threads a model should use."""

import loky  # type: ignore[import-untyped]

_MOST_THREADS = 8  # a shared server's other cores are left to its other users


def usable_cores() -> int:
    """Physical cores, within any container quota. More threads than that only wait for each other."""
    return min(int(loky.cpu_count(only_physical_cores=True)), _MOST_THREADS)
