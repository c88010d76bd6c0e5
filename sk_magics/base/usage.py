"""Tokens and money, where unknown is never counted as zero."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Usage:
    """What some requests used. None means unknown, and makes any total unknown. Cost is in US dollars."""

    requests: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0
    seconds: float = field(default=0.0, compare=False, repr=False)  # how long the requests took when they were live

    @property
    def total_tokens(self) -> int | None:
        return (
            None if self.input_tokens is None or self.output_tokens is None else self.input_tokens + self.output_tokens
        )

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            None if self.input_tokens is None or other.input_tokens is None else self.input_tokens + other.input_tokens,
            None
            if self.output_tokens is None or other.output_tokens is None
            else self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.seconds + other.seconds,
        )

    def to_json(self) -> dict[str, int | float | None]:
        return {name: getattr(self, name) for name in self.__slots__}

    def __str__(self) -> str:
        requests = f"{self.requests:,} request{'' if self.requests == 1 else 's'}"
        tokens = "tokens unknown" if self.total_tokens is None else f"{self.total_tokens:,} tokens"
        return f"{requests}, {tokens}, {'cost unknown' if self.cost is None else dollars(self.cost)}"


def dollars(amount: float) -> str:
    """An amount with enough digits that a small cost does not look free."""
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.6f}".rstrip("0")
