"""Tool calling for models that have none of their own.

A constrained request picks the next call, or none. With none, an ordinary request writes the answer.
"""

from sk_magics.models.prompted_tools.turn import ask

__all__ = ["ask"]
