"""`%%skmemory`."""

import os
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

import sk_magics as sk
from sk_magics.base.cells import running_cell
from sk_magics.base.magic_line import LineParser
from sk_magics.notebook.magics.magic import magic

_MEMORY = LineParser("%%skmemory")
_MEMORY.add_argument("collection", help="the collection's name")
_MEMORY.add_argument("--path", help="the SQLite file that holds the collection; by default, wherever it is now")
_MEMORY.add_argument("--reembed", action="store_true", help="embed its texts again if another model embedded them")


@magic(_MEMORY, "cell")
def skmemory(shell: InteractiveShell, line: str, cell: str | None) -> Any:
    """Save the cell's paragraphs to a memory collection, in place of those that the cell saved before."""
    from sk_magics.memory.documents import paragraphs

    options, kernel, running = _MEMORY.read(line), sk.get_kernel(), running_cell()
    collection = kernel.memory(options.collection, options.path, reembed=options.reembed)
    if not (running.id and running.source.lstrip().startswith("%%")):  # Python code may call this many times a cell
        return collection.save_many(paragraphs(cell or ""))
    # With the notebook's name, since a copy of a notebook has the same cell ids.
    origin = f"cell:{os.environ.get('JPY_SESSION_NAME', '')}#{running.id}"
    saved = collection.save_many(paragraphs(cell or ""), origin=origin)
    for other in kernel.collections:  # the cell may have named another collection before
        if other is not collection:
            other.remove_origin(origin)
    return saved
