"""A mix of text, word lists, money and geometry."""

import math
import re


def trim(text: str) -> str:
    """Remove the whitespace around a text."""
    return text.strip()


def title_case(text: str) -> str:
    """Start every word with a capital letter."""
    return text.title()


def remove_punctuation(text: str) -> str:
    """Delete the punctuation marks from a text."""
    return re.sub(r"[^\w\s]", "", text)


def slugify(text: str) -> str:
    """Turn a text into a URL slug."""
    return "-".join(re.findall(r"\w+", text.lower()))


def repeat(text: str, times: int) -> str:
    """Repeat a text several times."""
    return text * times


def last_line(text: str) -> str:
    """Get the last line of a text."""
    return text.splitlines()[-1]


def count_vowels(text: str) -> int:
    """Count the vowels in a text."""
    return len(re.findall("[aeiou]", text.lower()))


def occurrences(text: str, word: str) -> int:
    """Count how often a word occurs in a text."""
    return text.count(word)


def alphabetize(names: list[str]) -> list[str]:
    """Put names in alphabetical order."""
    return sorted(names)


def longest(names: list[str]) -> str:
    """Find the longest name in a list."""
    return max(names, key=len)


def apply_discount(price: float, percent: float) -> float:
    """Take a percentage off a price."""
    return price * (1 - percent / 100)


def euros_to_dollars(euros: float) -> float:
    """Convert euros to US dollars."""
    return euros * 1.25


def circle_area(radius: float) -> float:
    """The area of a circle."""
    return math.pi * radius**2


def power(base: float, exponent: float) -> float:
    """Raise a number to a power."""
    return base**exponent


def plus(x: float, y: float) -> float:
    """The sum of two numbers."""
    return x + y


def floor(x: float) -> int:
    """Round a number down."""
    return math.floor(x)
