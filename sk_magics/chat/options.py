"""How a chat behaves."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from sk_magics.base.errors import ArgumentError
from sk_magics.chat.loop import MAX_RESULT_CHARACTERS, MAX_TURNS
from sk_magics.chat.reducers import Reducer, check_count
from sk_magics.chat.turn import StopOn
from sk_magics.functions.approval import Approver, checked_approver
from sk_magics.functions.registry import Selection
from sk_magics.models import settings as model_settings


@dataclasses.dataclass(frozen=True)
class Options:
    """`max_turns` counts the requests of one `send`. `stop_on(call, result)` ends a run when it is true.

    A result longer than `max_result_characters` is shortened for the model.
    """

    tools: Selection | None = None
    reducer: Reducer | None = None
    max_turns: int = MAX_TURNS
    stop_on: StopOn | None = None
    approve: Approver | None = None
    one_call_per_turn: bool = False
    max_result_characters: int = MAX_RESULT_CHARACTERS
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        check_count("max_turns", self.max_turns, 1)
        check_count("max_result_characters", self.max_result_characters, 1)
        checked_approver(self.approve)
        if self.reducer is not None and not hasattr(self.reducer, "reduce"):
            raise ArgumentError("A reducer must have a method reduce(messages), as sk.ToolTurnReducer has.")

    def updated(self, changes: Mapping[str, Any]) -> "Options":
        """A copy with some options changed. Any other name is a model setting."""
        own = {name: value for name, value in changes.items() if name in vars(self) and name != "settings"}
        settings = model_settings.checked({name: value for name, value in changes.items() if name not in own})
        return dataclasses.replace(self, **own, settings={**self.settings, **settings})
