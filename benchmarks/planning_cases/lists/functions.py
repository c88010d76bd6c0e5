"""Lists of numbers, arithmetic and units."""

import statistics


def mean(values: list[float]) -> float:
    """The average of a list of numbers."""
    return statistics.fmean(values)


def total(values: list[float]) -> float:
    """Sum a list of numbers."""
    return sum(values)


def maximum(values: list[float]) -> float:
    """The largest number in a list."""
    return max(values)


def minimum(values: list[float]) -> float:
    """The smallest number in a list."""
    return min(values)


def sort(values: list[float], descending: bool = False) -> list[float]:
    """Sort a list."""
    return sorted(values, reverse=descending)


def unique(values: list[float]) -> list[float]:
    """Remove duplicates from a list."""
    return list(dict.fromkeys(values))


def head(values: list[float], count: int) -> list[float]:
    """Keep the first items of a list."""
    return values[:count]


def above(values: list[float], threshold: float) -> list[float]:
    """Keep the numbers greater than a threshold."""
    return [value for value in values if value > threshold]


def length(values: list[float]) -> int:
    """Count the items in a list."""
    return len(values)


def divide(dividend: float, divisor: float) -> float:
    """Divide one number by another."""
    return dividend / divisor


def minus(x: float, y: float) -> float:
    """Take y away from x."""
    return x - y


def round_to(value: float, decimals: int = 0) -> float:
    """Round a number."""
    return round(value, decimals)


def to_fahrenheit(celsius: float) -> float:
    """Convert Celsius to Fahrenheit."""
    return celsius * 9 / 5 + 32


def miles_to_km(miles: float) -> float:
    """Convert miles to kilometres."""
    return miles * 1.609344


def km_to_miles(km: float) -> float:
    """Convert kilometres to miles."""
    return km / 1.609344
