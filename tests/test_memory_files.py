import random
from pathlib import Path

import pytest

import sk_magics as sk

GUIDE = """---
title: Guide
---
# Guide

## Waste

Glass goes in the yellow bin.

```sh
# not a heading
```

Café
----
Open at noon.
"""


@pytest.fixture
def notes(kernel):
    return kernel.memory("notes")


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("content", [GUIDE, "\ufeff" + GUIDE.replace("\n", "\r\n")])
def test_markdown_is_split_at_its_headings(notes, content):
    assert notes.load(write("Guide.MD", content), metadata={"lab": 1}) == ["Guide.MD#1", "Guide.MD#2"]
    assert [(each.text, each.metadata) for each in notes] == [
        (GUIDE[: GUIDE.index("\n\nCafé")], {"source": "Guide.MD", "line": 1, "heading": "Guide > Waste", "lab": 1}),
        ("Café\n----\nOpen at noon.", {"source": "Guide.MD", "line": 14, "heading": "Guide > Café", "lab": 1}),
    ]


def test_reloading_replaces_a_files_chunks_and_embeds_only_the_new(server, notes):
    notes.load([write("a.md", "# A\none\n# B\ntwo\n# C\nthree"), write("b.txt", "other")])
    notes.load(write("a.md", "# C\nthree\n# D\nfour").resolve())
    assert {each.key: each.text for each in notes} == {
        "a.md#1": "# C\nthree",
        "a.md#2": "# D\nfour",
        "b.txt#1": "other",
    }
    assert server.requests[-1]["input"] == ["# D\nfour"]
    assert repr(notes.load(write("a.md", "\n"))) == "Saved 0 texts to notes, and skipped 1 blank."
    assert len(notes) == 1


def test_folders_and_patterns(notes):
    for name in ("docs/a.md", "docs/deep/a.md", "docs/.ipynb_checkpoints/a.md", "docs/plot.png", "docs/[b].txt"):
        write(name, name)
    assert notes.load("docs") == ["docs/[b].txt#1", "docs/a.md#1", "docs/deep/a.md#1"]
    assert notes.load(["docs/*.md", "docs/[b].txt", "docs/a.md"]) == ["docs/a.md#1", "docs/[b].txt#1"]


def test_a_file_has_one_name_from_any_working_directory(kernel, monkeypatch):
    notes = kernel.memory("notes", "notes.db")
    notes.load(write("docs/a.md", "one"))
    monkeypatch.chdir("docs")
    assert (notes.load("a.md"), len(notes)) == (["docs/a.md#1"], 1)


def test_what_cannot_be_loaded_is_named_before_anything_is_saved(notes):
    good = write("good.txt", "fine")
    for path, message in [("missing.md", "no file at missing.md"), (write("old.txt", b"caf\xe9"), "not UTF-8")]:
        with pytest.raises(sk.ArgumentError, match=message):
            notes.load([good, path])
    with pytest.raises(sk.ArgumentError, match="at most half"):
        notes.load(good, chunk_size=100, overlap=100)
    assert len(notes) == 0


@pytest.mark.parametrize("seed", range(10))
def test_chunks_fit_their_size_and_lose_nothing(notes, seed):
    rng = random.Random(seed)
    pieces = ["word", "語", " ", ". ", "\n", "\n\n", "\n# Title\n", "x" * 90, " " * 70]
    text, size = "".join(rng.choices(pieces, [9, 3, 9, 2, 1, 1, 0.3, 0.2, 0.2], k=400)), rng.randint(20, 200)
    chunks = [notes.get(key) for key in notes.load(write("a.md", text), chunk_size=size)]
    assert all(len(chunk.text) <= size for chunk in chunks)
    assert "".join("".join(chunk.text for chunk in chunks).split()) == "".join(text.split())
    assert all(chunk.text.split("\n")[0] in text.split("\n")[chunk.metadata["line"] - 1] for chunk in chunks)
    overlapping = [notes.get(key).text for key in notes.load("a.md", chunk_size=size, overlap=size // 2)]
    assert all(len(chunk) <= size and chunk in text for chunk in overlapping)


def test_overlap_repeats_whole_words(notes):
    notes.load(write("a.txt", "one two three four five six seven eight"), chunk_size=20, overlap=6)
    assert [each.text for each in notes] == ["one two three four", "four five six seven", "seven eight"]
