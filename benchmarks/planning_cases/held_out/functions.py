"""Messages, files and lab figures. The method was not developed on this set."""

import math
import re


def strip_tags(html: str) -> str:
    """Remove the HTML tags from a text."""
    return re.sub(r"<[^>]*>", "", html)


def last_word(text: str) -> str:
    """Get the last word of a text."""
    return text.split()[-1]


def initials(name: str) -> str:
    """Get the initials of a name."""
    return "".join(word[0] for word in name.split())


def backwards(text: str) -> str:
    """Spell a text backwards."""
    return text[::-1]


def to_upper(text: str) -> str:
    """Convert a text to upper case."""
    return text.upper()


def censor(text: str, word: str) -> str:
    """Hide a word in a text behind stars."""
    return text.replace(word, "***")


def add_prefix(text: str, prefix: str) -> str:
    """Put a prefix before a text."""
    return prefix + text


def line_count(text: str) -> int:
    """Count the lines in a text."""
    return len(text.splitlines())


def digit_count(text: str) -> int:
    """Count the digits in a text."""
    return sum(each.isdigit() for each in text)


def product(a: float, b: float) -> float:
    """Multiply a by b."""
    return a * b


def difference(a: float, b: float) -> float:
    """Subtract b from a."""
    return a - b


def larger(a: float, b: float) -> float:
    """Pick the larger of two numbers."""
    return max(a, b)


def cube(number: float) -> float:
    """Cube a number."""
    return number**3


def round_up(number: float) -> int:
    """Round a number up."""
    return math.ceil(number)


def ounces_to_grams(ounces: float) -> float:
    """Convert ounces to grams."""
    return ounces * 28.35
