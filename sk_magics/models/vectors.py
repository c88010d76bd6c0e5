"""Embeddings without numpy: arrays of float32, and their base64 form."""

import base64
import math
import operator
from array import array
from collections.abc import Sequence


def decode(embedding: str | Sequence[float]) -> "array[float]":
    """A vector from either form that servers send."""
    return array("f", base64.b64decode(embedding)) if isinstance(embedding, str) else array("f", embedding)


def encode(vector: "array[float]") -> str:
    return base64.b64encode(vector.tobytes()).decode()


def similarity(a: Sequence[float], b: Sequence[float]) -> float:
    """The cosine of the angle between two vectors."""
    lengths = math.hypot(*a) * math.hypot(*b)
    return float(sum(map(operator.mul, a, b)) / lengths) if lengths else 0.0
