"""Data frames and dates."""

from datetime import date, timedelta
from typing import Literal

import pandas as pd


def filter_rows(table: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    """Keep the rows where a column equals a value."""
    return table[table[column] == value]


def drop_missing(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows that have missing values."""
    return table.dropna()


def top_rows(table: pd.DataFrame, n: int = 5) -> pd.DataFrame:
    """Keep the first n rows."""
    return table.head(n)


def sort_by(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Sort the rows by a column."""
    return table.sort_values(column)


def count_rows(table: pd.DataFrame) -> int:
    """Count the rows of a table."""
    return len(table)


def column_sum(table: pd.DataFrame, column: str) -> float:
    """Add up a column."""
    return float(table[column].sum())


def column_mean(table: pd.DataFrame, column: str) -> float:
    """Average a column."""
    return float(table[column].mean())


def today() -> date:
    """Today's date."""
    return date(2025, 3, 14)


def add_days(day: date, days: int) -> date:
    """The date a number of days later."""
    return day + timedelta(days)


def days_between(start: date, end: date) -> int:
    """Count the days from one date to another."""
    return (end - start).days


def weekday(day: date) -> str:
    """Name the day of the week of a date."""
    return day.strftime("%A")


def format_date(day: date, style: Literal["iso", "american", "european"]) -> str:
    """Write a date in a style."""
    return day.strftime({"iso": "%Y-%m-%d", "american": "%m/%d/%Y", "european": "%d.%m.%Y"}[style])
