"""From a goal to a checked plan, and from a plan to its result."""
