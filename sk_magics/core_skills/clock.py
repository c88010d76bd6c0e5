"""The date and time."""

import datetime
from collections.abc import Callable

from sk_magics.base.errors import ArgumentError, suggest
from sk_magics.functions.native import mark

_DATE, _MOMENT = "%A, %d %B, %Y", "%A, %B %d, %Y %I:%M %p"
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_reading = mark(parallel=True, recorded=True)  # or a prompt that holds the date would not replay tomorrow


class Time:
    """Tell the date and time.

    `clock` stands in for the computer's, to fix the moment or to choose a time zone.
    """

    def __init__(self, clock: Callable[[], datetime.datetime] = datetime.datetime.now) -> None:
        self._clock = clock

    def _now(self) -> datetime.datetime:
        now = self._clock()
        return now if now.tzinfo else now.astimezone()

    @_reading
    def date(self) -> str:
        """Today's date, such as Sunday, 12 January, 2025."""
        return f"{self._now():{_DATE}}"

    @_reading
    def today(self) -> str:
        """Today's date, with the day of the week."""
        return self.date()

    @_reading
    def iso_date(self) -> str:
        """Today's date as YYYY-MM-DD."""
        return self._now().date().isoformat()

    @_reading
    def now(self) -> str:
        """The local date and time."""
        return f"{self._now():{_MOMENT}}"

    @_reading
    def utc_now(self) -> str:
        """The date and time in UTC."""
        return f"{self._now().astimezone(datetime.UTC):{_MOMENT}}"

    @_reading
    def time(self) -> str:
        """The local time, such as 09:15:07 PM."""
        return f"{self._now():%I:%M:%S %p}"

    @_reading
    def year(self) -> str:
        """This year's number."""
        return f"{self._now():%Y}"

    @_reading
    def month(self) -> str:
        """This month's name."""
        return f"{self._now():%B}"

    @_reading
    def month_number(self) -> str:
        """This month's number, from 01 to 12."""
        return f"{self._now():%m}"

    @_reading
    def day(self) -> str:
        """Today's number in the month, from 01 to 31."""
        return f"{self._now():%d}"

    @_reading
    def day_of_week(self) -> str:
        """Today's name, such as Sunday."""
        return f"{self._now():%A}"

    @_reading
    def hour(self) -> str:
        """The hour on a 12-hour clock, such as 09 PM."""
        return f"{self._now():%I %p}"

    @_reading
    def hour_number(self) -> str:
        """The hour, from 00 to 23."""
        return f"{self._now():%H}"

    @_reading
    def minute(self) -> str:
        """The minutes past the hour."""
        return f"{self._now():%M}"

    @_reading
    def second(self) -> str:
        """The seconds past the minute."""
        return f"{self._now():%S}"

    @_reading
    def time_zone_offset(self) -> str:
        """How far local time is from UTC, such as -0800."""
        return f"{self._now():%z}"

    @_reading
    def time_zone_name(self) -> str:
        """The name of the local time zone."""
        return f"{self._now():%Z}"

    @_reading
    def days_ago(self, days: int) -> str:
        """The date a number of days before today. A negative number looks ahead."""
        try:
            return f"{self._now() - datetime.timedelta(days=days):{_DATE}}"
        except OverflowError:
            raise ArgumentError(f"The calendar has no date {days} days ago.") from None

    @_reading
    def date_matching_last_day_name(self, day_name: str) -> str:
        """The date of the latest Monday, Tuesday or other named day before today."""
        if (name := day_name.strip().title()) not in _DAYS:
            raise ArgumentError(f"{day_name!r} is not a day of the week.{suggest(day_name, _DAYS)}")
        return self.days_ago((self._now().weekday() - _DAYS.index(name)) % 7 or 7)
