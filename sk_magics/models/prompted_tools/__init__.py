"""Tool calling for models that have none of their own.

A turn is one constrained request that picks the next call, or none. With none, a second request writes the answer.
"""

from sk_magics.models.prompted_tools.turn import ask

__all__ = ["ask"]
