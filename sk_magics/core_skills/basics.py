"""Text and arithmetic."""

import math
from decimal import Decimal

from sk_magics.base.errors import ArgumentError
from sk_magics.functions.native import mark

_pure = mark(parallel=True)


class Text:
    """Change and measure text."""

    @_pure
    def trim(self, input: str) -> str:
        """Remove blanks and line breaks from both ends of a text."""
        return input.strip()

    @_pure
    def trim_start(self, input: str) -> str:
        """Remove blanks and line breaks from the start of a text."""
        return input.lstrip()

    @_pure
    def trim_end(self, input: str) -> str:
        """Remove blanks and line breaks from the end of a text."""
        return input.rstrip()

    @_pure
    def uppercase(self, input: str) -> str:
        """Put a text in capital letters."""
        return input.upper()

    @_pure
    def lowercase(self, input: str) -> str:
        """Put a text in small letters."""
        return input.lower()

    @_pure
    def length(self, input: str) -> int:
        """Count the characters in a text."""
        return len(input)

    @_pure
    def concat(self, input: str, input2: str) -> str:
        """Join two texts, with nothing between them."""
        return input + input2

    @_pure
    def echo(self, text: str) -> str:
        """Give a text back as it is."""
        return text


class Math:
    """Do arithmetic."""

    @_pure
    def add(self, input: int | float, amount: int | float) -> int | float:
        """Add an amount to a number."""
        return _number(_decimal(input) + _decimal(amount)) if _has_float(input, amount) else input + amount

    @_pure
    def subtract(self, input: int | float, amount: int | float) -> int | float:
        """Subtract an amount from a number."""
        return self.add(input, -amount)

    @_pure
    def multiply(self, input: int | float, amount: int | float) -> int | float:
        """Multiply a number by an amount."""
        return _number(_decimal(input) * _decimal(amount)) if _has_float(input, amount) else input * amount

    @_pure
    def divide(self, input: int | float, amount: int | float) -> int | float:
        """Divide a number by an amount."""
        if amount == 0:
            raise ArgumentError("A number cannot be divided by 0.")
        if not _has_float(input, amount) and input % amount == 0:
            return input // amount
        return _number(_decimal(input) / _decimal(amount))


def _has_float(*numbers: float) -> bool:
    return any(isinstance(each, float) for each in numbers)


def _decimal(number: float) -> Decimal:
    """The number as it was written, so that 0.1 + 0.2 reaches a prompt as 0.3."""
    if isinstance(number, float) and not math.isfinite(number):
        raise ArgumentError(f"{number} is not a number to calculate with.")
    return Decimal(str(number))


def _number(result: Decimal) -> int | float:
    return int(result) if result == result.to_integral_value() else float(result)
