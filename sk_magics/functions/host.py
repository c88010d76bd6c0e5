"""What a function needs from the kernel that it belongs to."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from sk_magics.functions.approval import Approver
from sk_magics.models.gateway import Gateway
from sk_magics.models.reply import OnText, Reply, Request

if TYPE_CHECKING:
    from sk_magics.functions.function import Function
    from sk_magics.functions.registry import Registry


class Host(Protocol):
    """Maps and tool loops are built on functions, so a function reaches them through its kernel."""

    gateway: Gateway
    registry: "Registry"
    approve: Approver | None
    is_shared: bool  # whether it is the one that `get_kernel` gives

    def _map(self, function: "Function", rows: Any, constants: Mapping[str, Any], **options: Any) -> Any: ...

    def _estimate(self, function: "Function", rows: Any, constants: Mapping[str, Any]) -> Any: ...

    async def _converse(self, request: Request, tools: Sequence["Function"], on_text: OnText | None) -> Reply: ...
