"""A kernel's open collections, found by name."""

from collections.abc import Iterator
from pathlib import Path

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, UnknownNameError, suggest
from sk_magics.base.paths import PathLike
from sk_magics.functions.host import Host
from sk_magics.memory import skill
from sk_magics.memory.collection import Collection
from sk_magics.memory.contents import Contents
from sk_magics.memory.store import Store

_SAMPLES_DEFAULT = "generic"  # the collection that Semantic Kernel's samples use when they name none


class Library:
    """One collection for each name, ignoring case."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._open: dict[str, tuple[Collection, Contents]] = {}

    def __iter__(self) -> Iterator[Collection]:
        return (collection for collection, _ in self._open.values())

    def __repr__(self) -> str:
        return repr(list(self))

    def open(self, name: str, path: PathLike | None, *, reembed: bool) -> Collection:
        """The open collection of this name, unless `path` is another file than its own."""
        if not (isinstance(name, str) and name.strip()):
            raise ArgumentError(f"A collection's name must be a str that is not blank, not {name!r}.")
        file = Path(path).expanduser().resolve() if path and path != ":memory:" else None
        collection, contents = self._open.get(name.casefold(), (None, None))
        if contents is None or collection is None or (file and not contents.store.is_at(file)):
            opened = Contents(self._host, Store(name, file))
            if contents is None or collection is None or contents.store.path:
                collection, contents = Collection(opened), opened
            else:  # what was held in memory gains a file
                for each in (contents, opened):
                    bridge.block(each.fit_model(may_reembed=reembed))
                contents.move_into(opened)
        bridge.block(contents.fit_model(may_reembed=reembed))
        self._open[name.casefold()] = collection, contents
        skill.register(self._host, self.find)
        return collection

    def find(self, name: str) -> Contents:
        """The collection that a template or a model means. With no name, that is the only one that has texts."""
        if named := self._open.get((name.strip() or _SAMPLES_DEFAULT).casefold()):
            return named[1]
        every = [contents for _, contents in self._open.values()]
        names = [contents.store.name for contents in every]
        if name.strip().casefold() not in ("", _SAMPLES_DEFAULT):
            raise UnknownNameError(
                f"No collection {name!r} is open, only {', '.join(names)}.{suggest(name, names)} "
                f"kernel.memory({name!r}) opens one."
            )
        if len(likely := [contents for contents in every if contents.store.space()] or every) > 1:
            raise ArgumentError(
                f"Several collections are open: {', '.join(names)}. Say which, as collection={names[0]!r}."
            )
        return likely[0]
