"""A collection's work on the engine: embedding what is new, and finding what is near."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sk_magics.base import bridge
from sk_magics.base.errors import ArgumentError, SkError
from sk_magics.base.progress import progress
from sk_magics.base.text import clip, preview
from sk_magics.functions.host import Host
from sk_magics.memory.index import Index, unit_vectors
from sk_magics.memory.records import Hit, Hits, Record, Saved
from sk_magics.memory.store import FLOAT_BYTES, Space, Store
from sk_magics.models.gateway import batches
from sk_magics.models.local.names import is_local, source_of
from sk_magics.tracing.span import Span

Filter: TypeAlias = Mapping[str, Any] | Callable[[dict[str, Any]], object]

DIRECT = ""  # the origin of texts that no file or cell will replace
_TRACED_HITS, _TRACED_CHARACTERS = 50, 1000


class Contents:
    """A store, its index, and the model that fills them."""

    def __init__(self, host: Host, store: Store) -> None:
        self._host, self.store, self._index = host, store, Index(store)

    async def save(self, by_origin: Mapping[str, Sequence[Record]]) -> Saved:
        """Save each origin's records, and then drop those that it no longer has."""
        store, records = self.store, [record for group in by_origin.values() for record in group]
        with self._span("save", texts=[record.text for record in records]) as span:
            model = self._model()
            waiting: dict[str, list[Record]] = {}
            with store.transaction():
                self._check_model(model)
                held = store.by_key(record.key for record in records)
                for record in records:
                    if held.get(record.key) != record:
                        waiting.setdefault(record.text, []).append(record)
                known = store.vectors(waiting)

            def write(vectors: Mapping[str, bytes]) -> None:
                self._write([record for text in vectors for record in waiting[text]], vectors, model)

            store.add_origins((record.key, origin) for origin, group in by_origin.items() for record in group)
            write({text: known[text] for text in waiting if text in known})
            await self._embed([text for text in waiting if text not in known], model, write)
            for origin in by_origin.keys() - {DIRECT}:
                store.keep_only(origin, (record.key for record in by_origin[origin]))
            saved = Saved((record.key for record in records), store.name)
            span.set_output(repr(saved))
            return saved

    async def recall(self, query: str, limit: int, min_relevance: float | None, where: Filter | None = None) -> Hits:
        if not (isinstance(query, str) and query.strip()):
            raise ArgumentError(f"The query must be a str that is not blank, not {preview(query)}.")
        if not (isinstance(limit, int | np.integer) and limit >= 1):
            raise ArgumentError(f"limit must be a whole number from 1, not {limit!r}.")
        if not (
            min_relevance is None or (isinstance(min_relevance, int | float | np.number) and abs(min_relevance) <= 1)
        ):
            raise ArgumentError(f"The least relevance must be a number from -1 to 1, not {min_relevance!r}.")
        with self._span("recall", query=query, limit=limit) as span:
            found = await self._nearest(query, limit, where) if self.store.space() else []
            hits = Hits(hit for hit in found if min_relevance is None or hit.relevance >= min_relevance)
            span.set_output(", ".join(f"{hit.key} ({hit.relevance:.2f})" for hit in hits[:_TRACED_HITS]) or "no hits")
            span.details["hits"] = traced = [
                {"key": hit.key, "text": clip(hit.text, _TRACED_CHARACTERS), "relevance": round(hit.relevance, 3)}
                for hit in hits[:_TRACED_HITS]
            ]
            span.tree.characters += len(str(traced))
            return hits

    async def keys_matching(self, where: Filter) -> list[str]:
        ids = await self._ids_matching(where)
        return [record.key for record in self.store.by_id(ids.tolist()).values()]

    async def reembed(self) -> None:
        model = self._model()
        with self._span("reembed"):
            while lacking := self.store.switch_to(model):  # again if another notebook has saved in the meantime
                await self._embed(lacking, model, lambda vectors: self.store.add_drafts(model, vectors))

    async def fit_model(self, *, may_reembed: bool) -> None:
        """Make sure that the texts were embedded with the model that the kernel uses now."""
        if space := self.store.space():
            if may_reembed and space.model != self._model():
                await self.reembed()
            self._check_model(self._model())

    def move_into(self, other: "Contents") -> None:
        """Add the texts to another store without embedding them, and use that store from now on."""
        records = self.store.records()
        with other.store.transaction(writes=True) if records else contextlib.nullcontext():
            if space := self.store.space():
                other._write(records, self.store.vectors(record.text for record in records), space.model)
                other.store.add_origins(self.store.origins())
        self.store, self._index = other.store, other._index

    async def _nearest(self, query: str, limit: int, where: Filter | None) -> list[Hit]:
        self._check_model(model := self._model())
        [vector] = unit_vectors(await self._host.gateway.embed([query]), model)
        among = None if where is None else await self._ids_matching(where)
        with self.store.transaction():
            self._checked_space(model, vector)
            self._index.refresh()
            relevance = self._index.nearest(vector, limit, among)
            found = self.store.by_id(list(relevance))
        return [Hit(found[at].key, found[at].text, found[at].metadata, score) for at, score in relevance.items()]

    async def _ids_matching(self, where: Filter) -> NDArray[np.int64]:
        if not (isinstance(where, Mapping) or callable(where)):
            raise ArgumentError(f"where= takes a dict, or a function of the metadata, not {preview(where)}.")
        with self.store.transaction():
            self._index.refresh()
            if isinstance(where, Mapping):
                return self._index.matching(where)
            candidates = self._index.metadata()
        return np.array(
            await bridge.on_caller(lambda: [at for at, metadata in candidates if where(metadata)]), np.int64
        )

    async def _embed(self, texts: list[str], model: str, keep: Callable[[dict[str, bytes]], None]) -> None:
        label = f"Embedding {self.store.name}"
        with progress(label, len(texts)) if len(texts) > 1 else contextlib.nullcontext() as work:
            for batch in batches(texts):
                keep(dict(zip(batch, unit_vectors(await self._host.gateway.embed(batch), model), strict=True)))
                if work:
                    work.advance(len(batch))

    def _write(self, records: Sequence[Record], vectors: Mapping[str, bytes], model: str) -> None:
        if records:
            with self.store.transaction(writes=True):  # another notebook cannot re-embed between check and write
                self.store.write(records, vectors, self._checked_space(model, vectors[records[0].text]))

    def _span(self, action: str, **inputs: Any) -> Span:
        span = Span(self._host.gateway.traces, "memory", f"{self.store.name}.{action}", inputs)
        span.details.update(collection=self.store.name, action=action)
        return span

    def _model(self) -> str:
        # In full, since a later release may mean another model by "local".
        name = self._host.gateway.model("embedding")
        return f"local:{source_of(name, 'embedding')}" if is_local(name) else name

    def _check_model(self, model: str) -> Space | None:
        if (held := self.store.space()) and held.model != model:
            name, path = self.store.name, f", path={str(self.store.path)!r}" if self.store.path else ""
            raise SkError(
                f"The collection {name!r} was embedded with {held.model}, and this kernel embeds with {model}. "
                f"Their vectors cannot be compared. Either set embedding_model={held.model!r}, "
                f"or re-embed the texts: kernel.memory({name!r}{path}, reembed=True)"
            )
        return held

    def _checked_space(self, model: str, vector: bytes) -> Space:
        space = Space(model, len(vector) // FLOAT_BYTES)
        if (held := self._check_model(model)) and held != space:
            raise SkError(
                f"The collection {self.store.name!r} holds vectors of {held.dimensions} numbers, and {model} now "
                f"gives {space.dimensions}. Re-embed the texts: kernel.memory({self.store.name!r}).reembed()"
            )
        return space
