"""Text and Markdown files as chunks.

The cuts are made here and not by a library, because a recording holds each chunk's vector: they must never move.
"""

import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sk_magics.base.errors import ArgumentError
from sk_magics.base.paths import PathLike
from sk_magics.memory.records import Record

MAX_FILE_BYTES = 100_000_000
MIN_CHUNK_SIZE = 20

_MARKDOWN = (".md", ".markdown")
_SUFFIXES = (*_MARKDOWN, ".txt", ".rst")
_BLANK_LINE = re.compile(r"\n\s*\n")
_SPACE = re.compile(r"\s+")
_BREAKS = (_BLANK_LINE, re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])"), re.compile(r"\n"), _SPACE)  # best first
_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n---$", re.DOTALL | re.MULTILINE)


def paragraphs(text: str) -> list[str]:
    """The parts of a text between its blank lines."""
    return [part.strip() for part in _BLANK_LINE.split(text.replace("\r\n", "\n")) if part.strip()]


def find_files(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that some files, folders or patterns stand for, each once."""
    found: list[Path] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        if path.is_dir():
            visible = (path / name for name in glob.iglob("**", root_dir=path, recursive=True))  # noqa: PTH207 (skips .git)
            candidates = [each for each in visible if each.suffix.lower() in _SUFFIXES]
        else:
            candidates = [path] if path.exists() else list(map(Path, glob.iglob(str(path), recursive=True)))  # noqa: PTH207
        if not (files := sorted((each for each in candidates if each.is_file()), key=Path.as_posix)):
            what = f"no {', '.join(_SUFFIXES)} file in" if path.is_dir() else "no file at"
            raise ArgumentError(f"There is {what} {path}.")
        found += files
    return list(dict.fromkeys(each.resolve() for each in found))


def source_name(file: Path, folder: Path) -> str:
    """A file's path from `folder`, which stays the same when the project is moved."""
    return (Path(os.path.relpath(file, folder)) if file.anchor == folder.anchor else file).as_posix()


def chunks_of(file: Path, source: str, size: int, overlap: int, metadata: dict[str, Any]) -> list[Record]:
    """A file's chunks, each with its source, its first line and any headings above it."""
    if not (isinstance(size, int) and isinstance(overlap, int) and size >= MIN_CHUNK_SIZE and 0 <= overlap <= size / 2):
        raise ArgumentError(f"chunk_size must be {MIN_CHUNK_SIZE} characters or more, and overlap at most half of it.")
    text = _read(file)
    records: list[Record] = []
    for line, heading, section in _sections(text) if file.suffix.lower() in _MARKDOWN else [(0, "", text)]:
        counted = 0
        for start, chunk in _cut(section, size, overlap):
            line, counted = line + section.count("\n", counted, start), start
            place = {"source": source, "line": line + 1, **({"heading": heading} if heading else {})}
            records.append(Record(f"{source}#{len(records) + 1}", chunk, {**place, **metadata}))
    return records


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ArgumentError(f"{file} is over the limit of {MAX_FILE_BYTES // 10**6} MB for one file. Split it.")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ArgumentError(f"{file} is not UTF-8 text. Save it as UTF-8, or leave it out.") from None
    except OSError as error:
        raise ArgumentError(f"{file} cannot be read: {error.strerror}.") from None


def _sections(text: str) -> Iterator[tuple[int, str, str]]:
    """Each section's first line, trail of headings and text. A heading with no text under it joins the next."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    body = front[0].count("\n") + 1 if (front := _FRONT_MATTER.match(text)) else 0
    tokens = MarkdownIt().disable("inline").parse("\n" * body + "\n".join(lines[body:]))
    start, trail = 0, dict[str, str]()
    for token, title in itertools.pairwise(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            if any(line.strip() for line in lines[body : token.map[0]]):
                yield start, " > ".join(trail.values()), "\n".join(lines[start : token.map[0]])
                start = token.map[0]
            trail = {tag: above for tag, above in trail.items() if tag < token.tag} | {token.tag: title.content}
            body = token.map[1]
    yield start, " > ".join(trail.values()), "\n".join(lines[start:])


def _cut(text: str, size: int, overlap: int) -> Iterator[tuple[int, str]]:
    """Pieces of at most `size` characters, with their offsets. Each ends at the best break that is not early."""
    text, start = text.rstrip(), 0
    while start < len(text):
        if space := _SPACE.match(text, start):
            start = space.end()
        if len(text) - start <= size:
            yield start, text[start:]
            return
        earliest, latest = start + overlap + size // 4, start + size
        breaks = ([each.start() for each in kind.finditer(text, earliest, latest)] for kind in _BREAKS)
        end = next((found[-1] for found in breaks if found), latest)
        yield start, text[start:end].rstrip()
        start = space.start() if (space := _SPACE.search(text, end - overlap, end + 1)) else end - overlap
