"""Text files in one folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from sk_magics.base.errors import ArgumentError, SkError
from sk_magics.base.paths import PathLike, write_whole
from sk_magics.functions.native import mark

MAX_BYTES = 10_000_000


class Files:
    """Use the text files in one folder.

    No path leads out of the folder, through `..` or a link, or to a hidden file such as `.env`.
    There is a `write` function only with `writable=True`.
    """

    def __new__(cls, folder: PathLike, writable: bool = False, max_bytes: int = MAX_BYTES) -> Self:
        return super().__new__(_WritableFiles if writable and cls is Files else cls)  # type: ignore[return-value]

    def __init__(self, folder: PathLike, writable: bool = False, max_bytes: int = MAX_BYTES) -> None:
        self._root, self._max_bytes = Path(folder).expanduser().resolve(), max_bytes
        if not self._root.is_dir():
            raise ArgumentError(f"There is no folder {str(folder)!r}.")

    def __getnewargs__(self) -> tuple[Path]:
        return (self._root,)

    def read(self, path: str) -> str:
        """Read a text file.

        Args:
            path: The file's path inside the folder.
        """
        with self._reaching(path) as file:
            if file.stat().st_size > self._max_bytes:
                raise SkError(f"{path!r} is larger than the limit of {self._max_bytes:,} bytes.")
            if not file.is_file():
                raise SkError(f"{path!r} is not a file.")
            return file.read_text("utf-8-sig")

    def list_files(self, path: str = ".") -> list[str]:
        """List the files in the folder. A name that ends in / is a folder inside it.

        Args:
            path: A folder inside the folder, to list instead.
        """
        with self._reaching(path) as folder:
            return sorted(
                each.relative_to(self._root).as_posix() + ("/" if each.is_dir() else "")
                for each in folder.iterdir()
                if not each.name.startswith(".") and each.exists() and not self._refusal(each.resolve())
            )

    def _refusal(self, place: Path) -> str | None:
        # After links in a circle, `resolve` gives up and leaves the rest of a path as it is.
        if not place.is_relative_to(self._root) or any(each.is_symlink() for each in (place, *place.parents)):
            return "is outside the folder"
        return "is hidden" if any(part.startswith(".") for part in place.relative_to(self._root).parts) else None

    @contextlib.contextmanager
    def _reaching(self, path: str) -> Iterator[Path]:
        """The real place of a path. Errors may go to a model, so they do not say where the folder is."""
        try:
            place = (self._root / path).resolve()
            if refusal := self._refusal(place):
                raise SkError(f"{path!r} {refusal}, so this skill may not use it.")
            yield place
        except OSError as error:
            raise SkError(f"{path!r}: {error.strerror}.") from None
        except UnicodeError:
            raise SkError(f"{path!r}: this is not UTF-8 text.") from None
        except (ValueError, RuntimeError):  # a NUL character, or links in a circle
            raise SkError(f"{path!r} is not a usable path.") from None


class _WritableFiles(Files):
    """Read and write the text files in one folder."""

    @mark(confirm=True)
    def write(self, path: str, content: str, overwrite: bool = False) -> str:
        """Write a text file.

        Args:
            path: The file's path inside the folder.
            content: The text to put in it.
            overwrite: Whether to replace the file if it exists.
        """
        with self._reaching(path) as file:
            if len(data := content.encode()) > self._max_bytes:
                raise SkError(f"The content is larger than the limit of {self._max_bytes:,} bytes.")
            if file.exists() and not (overwrite and file.is_file()):
                advice = "Set overwrite to replace it." if file.is_file() else "It is not a file."
                raise SkError(f"{path!r} exists already. {advice}")
            file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(file, data)
        return f"Wrote {path}."


_WritableFiles.__name__ = Files.__name__  # kernel.add names a skill after its class
