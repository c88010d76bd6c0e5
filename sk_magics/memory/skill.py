"""Memory for templates, plans and chats, with the parameters and results that Semantic Kernel's samples expect."""

from collections.abc import Callable
from typing import Annotated, Any

from sk_magics.base.errors import UnknownNameError
from sk_magics.functions import order
from sk_magics.functions.function import Invocation
from sk_magics.functions.host import Host
from sk_magics.functions.native import NativeFunction, mark
from sk_magics.memory.contents import DIRECT, Contents
from sk_magics.memory.records import checked_key, records_of

_SKILL = "memory"
_Name = Annotated[str, "The collection's name. May be left out if there is only one"]
_Key = Annotated[str, "The key that the text was saved under"]


def register(host: Host, find: Callable[[str], Contents]) -> None:
    """Add the skill unless it is there, and leave alone the user's own functions of the same names."""
    if any(isinstance(each, _MemoryFunction) for each in host.registry):
        return
    code = _Memory(find)
    functions = [
        _MemoryFunction(host, each, skill=_SKILL) for each in (code.recall, code.retrieve, code.save, code.remove)
    ]
    host.registry.add((each for each in functions if not host.registry.find(each.qualified_name)), outlives_cell=True)
    host.registry.descriptions.setdefault(_SKILL, "Recalls saved texts by meaning, and saves new ones.")


class _MemoryFunction(NativeFunction):
    """Runs on the engine itself. A recall waits for the saves listed before it, but those of a map's rows overlap."""

    async def run(self, values: dict[str, Any], invocation: Invocation) -> Any:
        return await self.code(**values)


class _Memory:
    def __init__(self, find: Callable[[str], Contents]) -> None:
        self._find = find

    async def recall(
        self,
        input: Annotated[str, "The question or topic to look for"],
        collection: _Name = "",
        relevance: Annotated[float, "The least relevance to accept, from 0 to 1"] = 0.0,
        limit: Annotated[int, "How many texts to give"] = 1,
    ) -> str | list[str]:
        """Search the saved notes and documents for the text that is nearest in meaning."""
        texts = [hit.text for hit in await self._find(collection).recall(input, limit, relevance)]
        return texts if texts and limit > 1 else "".join(texts)

    async def retrieve(self, key: _Key, collection: _Name = "") -> str:
        """Get a saved text by its key."""
        store = self._find(collection).store
        if found := store.by_key([checked_key(key)]):
            return found[key].text
        raise UnknownNameError(f"The collection {store.name!r} has no key {key!r}.")

    @mark(confirm=True)
    async def save(
        self,
        input: Annotated[str, "The text to remember"],
        key: Annotated[str, "A name for the text. It replaces what has that name"] = "",
        collection: _Name = "",
    ) -> str:
        """Save a text to remember later, and give its key."""
        async with order.alone():
            return (await self._find(collection).save({DIRECT: records_of([input], [key] if key else None)}))[0]

    @mark(confirm=True)
    async def remove(self, key: _Key, collection: _Name = "") -> bool:
        """Forget the text that has this key, and say whether there was one."""
        async with order.alone():
            return bool(self._find(collection).store.remove([checked_key(key)]))
