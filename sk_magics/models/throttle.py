"""Finding a server's limit, and keeping to the limits that the user sets."""

import asyncio
import math
import time
from collections import deque
from dataclasses import dataclass

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_LONGEST_HOLD = 120.0


@dataclass
class Round:
    """The requests sent between two pauses."""

    is_refused: bool = False
    accepted: int = 0
    survivors: int = 0  # accepted, and still in flight when the first refusal came
    in_flight: int = 0
    peak: int = 0


class Throttle:
    """Shares one model's rate limit among all that call it.

    A 429 pauses everyone for as long as the server asks. Under a limit per second or minute that is enough: full
    bursts and pauses use the whole allowance. If bursts keep being refused at once, the limit is on requests in
    flight. The width then drops to as many as the server did take, holds for a while, and grows again.
    """

    def __init__(self, widest: float = math.inf) -> None:
        self._widest = self._width = widest
        self._round = Round()
        self._in_flight = self._strikes = 0
        self._resume_at = self._hold_until = self._pause = 0.0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._fruitless_rounds = self.accepted = 0

    async def enter(self) -> Round:
        """Wait for a turn to send. Every turn must end with `leave`."""
        while True:
            if (pause := self._resume_at - time.monotonic()) > 0:
                await asyncio.sleep(pause)
                continue
            if self._round.is_refused:
                self._start_round()
            if self._in_flight < self._width:
                self._in_flight += 1
                self._round.in_flight += 1
                self._round.peak = max(self._round.peak, self._in_flight)
                return self._round
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            try:
                await turn
            except asyncio.CancelledError:
                self._wake()  # in case this turn had just been given
                raise

    def leave(self, sent_in: Round, *, is_accepted: bool) -> None:
        self._in_flight -= 1
        sent_in.in_flight -= 1
        if is_accepted:
            self._fruitless_rounds = 0
            self.accepted += 1
            sent_in.accepted += 1
            sent_in.survivors += sent_in.is_refused
            if self._width < self._widest and not sent_in.is_refused and time.monotonic() > self._hold_until:
                self._width += 1
        self._wake()

    def refused(self, sent_in: Round, wait: float | None) -> None:
        """Note a 429, before leaving."""
        now = time.monotonic()
        if not sent_in.is_refused:
            sent_in.is_refused = True
            self._strikes = self._strikes + 1 if now < self._hold_until + 4 * self._pause else 0
            self._pause = wait or min(_FIRST_PAUSE * 2**self._fruitless_rounds, _LONGEST_PAUSE)
            self._fruitless_rounds += 1
        elif wait is None:
            return
        self._resume_at = max(self._resume_at, now + (self._pause if wait is None else wait))

    def _start_round(self) -> None:
        last = self._round
        taken = last.survivors + last.in_flight
        hold = 0.0
        was_probing = self._width < self._widest
        if self._strikes and taken and (was_probing or last.accepted < 2 * last.peak):
            self._width = min(taken, self._width)
            hold = min(self._pause * 4 * 2 ** min(self._strikes, 8), _LONGEST_HOLD)
        self._hold_until = time.monotonic() + hold
        self._round = Round()

    def _wake(self) -> None:
        free = self._width - self._in_flight
        while free > 0 and self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                free -= 1


class Pace:
    """Spaces requests out, to stay under so many requests and tokens a minute."""

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._request_seconds = 60 / requests_per_minute if requests_per_minute else 0
        self._token_seconds = 60 / tokens_per_minute if tokens_per_minute else 0
        self._next_request_at = self._next_token_at = 0.0
        self._line = asyncio.Lock()

    async def wait(self, expected_tokens: int) -> None:
        async with self._line:
            while (delay := max(self._next_request_at, self._next_token_at) - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(delay)
            now = time.monotonic()
            self._next_request_at = now + self._request_seconds
            self._next_token_at = now + expected_tokens * self._token_seconds

    def correct(self, extra_tokens: int) -> None:
        """Settle the difference between what a request was expected to use and what it used."""
        self._next_token_at += extra_tokens * self._token_seconds
