"""Running a function over many rows, and comparing functions on the same rows."""
