import datetime
import json
import os
import pickle
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from html import escape

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scripted_server import Raw, call, calls, embedding, error

import sk_magics as sk

FACTS = {"hours": "the lab closes at six", "ice": "samples go in the freezer", "bin": "glass goes in a yellow bin"}


@pytest.fixture
def notes(kernel):
    notes = kernel.memory("notes", "notes.db")
    notes.save_many(FACTS)
    return notes


@pytest.fixture
def another(server):
    return lambda model=None: sk.Kernel(model="test-model", base_url=server.url, embedding_model=model)


def embedded(server):
    """The texts that were embedded since the last time this was asked."""
    texts = [text for request in server.requests for text in request.get("input", ())]
    server.requests.clear()
    return texts


def keys(records):
    return [record.key for record in records]


def test_recall_gives_the_nearest_texts_and_traces_them(kernel, notes):
    hits = notes.recall("samples go in the freezer", limit=2)
    assert hits[0] == sk.Hit("ice", FACTS["ice"], {}, 1.0)
    assert repr(hits) == "1.00  ice  'samples go in the freezer'\n0.20  hours  'the lab closes at six'"
    assert kernel.traces[-1].root.details["hits"][0] == {"key": "ice", "text": FACTS["ice"], "relevance": 1.0}
    assert "memory notes.recall → 'ice (1.00), hours (0.20)'" in repr(kernel.traces[-1])
    assert keys(notes.recall(FACTS["ice"], min_relevance=1)) == ["ice"]


def test_get_remove_and_clear(notes):
    assert (notes.get("ice").text, notes.get("fire"), "ice" in notes) == (FACTS["ice"], None, True)
    assert (notes.remove("ice"), notes.remove("ice")) == (1, 0)
    assert keys(notes.recall("samples in the freezer", 9)) == ["hours", "bin"]
    assert (notes.clear(), len(notes), notes.recall("lab")) == (2, 0, [])


def test_a_text_that_is_held_is_never_embedded_again(server, notes):
    embedded(server)
    notes.save_many(FACTS)
    notes.save(FACTS["ice"], "ice", {"room": 2})
    assert notes.save(FACTS["bin"]) == notes.save(FACTS["bin"])
    assert (embedded(server), len(notes), notes.get("ice").metadata) == ([], 4, {"room": 2})


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"year": 2020}, "a"),
        ({"year": [2020, 2022.0]}, "ac"),
        ({"tags": "x", "year": 2021}, "b"),
        ({"day": datetime.date(2022, 1, 2)}, "c"),
        ({"year": "2020"}, ""),
        (lambda metadata: metadata["year"] > 2020, "bc"),
    ],
)
def test_filters(kernel, where, expected):
    notes = kernel.memory()
    metadata = [{"year": 2020, "tags": ["x"]}, {"year": 2021, "tags": ["x", "y"]}]
    notes.save_many(["word"] * 3, list("abc"), [*metadata, {"year": np.int64(2022), "day": datetime.date(2022, 1, 2)}])
    assert keys(notes.recall("word", 2, where=where)) == list(expected)
    assert notes.remove(where=where) == len(expected)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda notes: notes.save_many(["fine", " "]), "position 1"),
        (lambda notes: notes.save_many("a text"), "must be a list"),
        (lambda notes: notes.save_many(["a", "b"], ["k"]), "2 texts and 1 key"),
        (lambda notes: notes.save_many(["a", "b"], ["k", "k"]), "given twice"),
        (lambda notes: notes.save_many(pd.DataFrame({"text": ["a"]})), "save_column"),
        (lambda notes: notes.save_column(pd.DataFrame({"text": ["a"]}), "txet"), "Did you mean 'text'"),
        (lambda notes: notes.save("a", metadata="b"), "must be a dict"),
        (lambda notes: notes.recall(""), "not blank"),
        (lambda notes: notes.recall("a", 0), "limit"),
        (lambda notes: notes.recall("a", min_relevance=75), "from -1 to 1"),
        (lambda notes: notes.recall("a", where={"year": {"$gt": 1}}), "no operators"),
        (lambda notes: notes.remove(where={}), "clear"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(notes, misuse, message):
    with pytest.raises(sk.SkError, match=message):
        misuse(notes)
    assert keys(notes) == list(FACTS)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_keeps_its_rows_apart_and_counts_blank_ones(kernel, library):
    frame = library.DataFrame({"id": [1, 2, 3, 4], "review": ["good", None, "good", " "], "stars": [5, 1, 4, 2]})
    reviews, by_id = kernel.memory("reviews"), kernel.memory("by_id")
    for _ in range(2):
        assert repr(reviews.save_column(frame, "review")) == "Saved 2 texts to reviews, and skipped 2 blank."
    assert [each.metadata for each in reviews] == [{"id": 1, "stars": 5}, {"id": 3, "stars": 4}]
    assert by_id.save_column(frame, "review", key="id") == ["1", "3"]
    assert by_id.get(3).metadata == {"stars": 4}


def test_two_notebooks_agree_with_brute_force_through_random_changes(another):
    rng, expected = random.Random(7), {}
    notebooks = [another().memory("notes", "notes.db") for _ in range(2)]

    def words():
        return " ".join(rng.choices("abcdefghijkl", k=4))

    def cosine(a, b):
        a, b = np.array(embedding(a)), np.array(embedding(b))
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    for _ in range(80):
        chosen = [str(key) for key in rng.sample(range(30), rng.randint(1, 12))]
        if rng.random() < 0.6:
            group, texts = rng.randrange(2), {key: words() for key in chosen}
            rng.choice(notebooks).save_many(texts, metadata={"group": group})
            expected |= {key: (text, group) for key, text in texts.items()}
        else:
            rng.choice(notebooks).remove(*chosen)
            expected = {key: held for key, held in expected.items() if key not in chosen}
        query, groups = words(), rng.choice([[0], [1], [0, 1]])
        hits = rng.choice(notebooks).recall(query, 5, where={"group": groups})
        best = sorted((cosine(query, text) for text, group in expected.values() if group in groups), reverse=True)
        assert [hit.relevance for hit in hits] == pytest.approx(best[:5], abs=1e-5)
        assert all(expected[hit.key] == (hit.text, hit.metadata["group"]) for hit in hits)


def test_a_restart_gives_the_same_hits_and_embeds_only_the_query(server, notes, another):
    hits = notes.recall("the lab")
    embedded(server)
    assert another().memory("Notes", "notes.db").recall("the lab") == hits
    assert embedded(server) == ["the lab"]


def test_a_failed_save_keeps_its_finished_batches(server, kernel):
    notes, texts = kernel.memory(), [f"text {number}" for number in range(600)]
    server.embedding_script.extend([server.embed, error(400, "no")])
    with pytest.raises(sk.ModelError):
        notes.save_many(texts)
    embedded(server)
    notes.save_many(texts)
    assert (embedded(server), len(notes)) == (texts[256:], 600)


def test_processes_that_write_at_once_and_are_killed_lose_nothing(server, kernel):
    script = (
        "import itertools, sys, sk_magics as sk\n"
        "notes = sk.Kernel(base_url=sys.argv[1]).memory('notes', 'notes.db')\n"
        "for n in itertools.count(): print(notes.save(f'{sys.argv[2]} {n}'), flush=True)"
    )
    writers = [
        subprocess.Popen([sys.executable, "-c", script, server.url, name], stdout=subprocess.PIPE) for name in "ab"
    ]
    saved = {writer.stdout.readline().decode().strip() for _ in range(20) for writer in writers}
    for writer in writers:
        writer.kill()
        saved |= set(writer.communicate()[0].decode().split())
    assert len(saved) >= 40
    assert saved <= set(keys(kernel.memory("notes", "notes.db").recall("a b", 100_000)))


def test_another_model_is_refused_until_the_texts_are_reembedded(server, notes, another):
    notes.save_many(f"text {number}" for number in range(300))
    notes.recall("lab")
    with pytest.raises(sk.SkError, match=r"text-embedding-3-small.*with new.*reembed=True"):
        another("new").memory("notes", "notes.db")
    server.embedding_script.extend([server.embed, error(400, "no")])
    with pytest.raises(sk.ModelError):
        another("new").memory("notes", "notes.db", reembed=True)
    assert keys(notes.recall(FACTS["hours"], 1)) == ["hours"]
    embedded(server)
    for _ in range(2):
        renewed = another("new").memory("notes", "notes.db", reembed=True)
    assert len(embedded(server)) == 303 - 256
    assert keys(renewed.recall(FACTS["hours"], 1)) == ["hours"]
    with pytest.raises(sk.SkError, match="was embedded with new"):
        notes.save("stale")


def test_another_model_behind_the_same_name_is_noticed(server, notes):
    notes.recall("lab")
    server.embed = lambda request: Raw({"data": [{"embedding": embedding(text, 32)} for text in request["input"]]})
    with pytest.raises(sk.SkError, match=r"64 numbers.*reembed\(\)"):
        notes.recall("lab")
    notes.reembed()
    assert keys(notes.recall(FACTS["bin"], 1)) == ["bin"]


def test_a_collection_in_memory_moves_into_a_file(server, kernel, another):
    notes = kernel.memory("notes")
    notes.save_many(FACTS)
    embedded(server)
    assert kernel.memory("notes", "deep/notes.db") is notes is kernel.memory("notes")
    assert (keys(another().memory("notes", "deep/notes.db")), embedded(server)) == (list(FACTS), [])


def test_a_deleted_file_is_noticed_and_can_be_started_again(kernel, notes):
    notes.path.unlink()
    with pytest.raises(sk.SkError, match="cannot be used"):
        notes.save("lost")
    assert len(kernel.memory("notes", "notes.db")) == 0


@pytest.mark.parametrize(
    ("change", "message"), [("user_version = 2", "Upgrade"), ("application_id = 0", "another program's database")]
)
def test_a_file_of_another_format_is_refused(notes, another, change, message):
    with closing(sqlite3.connect(notes.path)) as database:
        database.execute(f"PRAGMA {change}")
    with pytest.raises(sk.SkError, match=message):
        another().memory("notes", "notes.db")


def test_a_replay_needs_no_server(server, another):
    def run(mode):
        kernel = another()
        kernel.record("memory.jsonl", mode)
        kernel.memory().save_many(FACTS)
        return kernel.memory().recall("the lab")

    hits = run("auto")
    embedded(server)
    assert (run("replay"), embedded(server)) == (hits, [])


@pytest.mark.parametrize("name", ["recall", "memory.recall", "textmemoryskill.recall"])
def test_templates_recall_from_the_only_collection(kernel, notes, name):
    assert kernel.function(f"{{{{{name} $input}}}}!")("yellow glass") == f"echo: {FACTS['bin']}!"


def test_recall_has_the_result_shapes_of_the_samples(server, kernel, notes):
    kernel.function("{{recall limit='2' collection='generic'}}")("the lab freezer samples")
    assert json.loads(server.prompts[-1]) == [FACTS["ice"], FACTS["hours"]]
    assert kernel["recall"]("lab", relevance=0.99) == kernel["recall"]("lab", relevance=0.99, limit=2) == ""
    assert kernel["memory.retrieve"]("ice") == FACTS["ice"]


def test_an_unclear_collection_is_an_error(kernel, notes):
    kernel.memory("drafts").save("a lab draft")
    with pytest.raises(sk.ArgumentError, match="notes, drafts"):
        kernel["recall"]("lab")
    with pytest.raises(sk.SkError, match="Did you mean 'drafts'"):
        kernel["recall"]("lab", "draft")
    assert kernel["recall"]("lab", "Drafts") == "a lab draft"


@pytest.mark.parametrize(("approved", "recalled"), [(True, "tea is at four"), (False, "")])
def test_a_model_saves_only_with_approval_and_then_recalls_it(server, kernel, notes, approved, recalled):
    save, recall = {"input": "tea is at four"}, {"input": "tea is at four", "relevance": 0.9}
    server.say(calls(call("memory-save", save, "1"), call("memory-recall", recall, "2")), "Done.")
    chat = kernel.chat(tools=["memory"], approve=lambda call: approved)
    chat.send("Remember tea.")
    assert len(notes) == 3 + approved
    assert (chat.messages[-2]["content"] == recalled) if approved else "tea" not in chat.messages[-2]["content"]


def test_a_prompt_that_recalls_can_be_pickled(kernel):
    kernel.memory().save_many(FACTS)
    assert pickle.loads(pickle.dumps(kernel.function("{{recall $input}}")))("glass") == f"echo: {FACTS['bin']}"


def texts(kernel, name="notes"):
    return sorted(record.text for record in kernel.memory(name))


def test_rerunning_a_cell_replaces_its_paragraphs(server, kernel, shell):
    assert repr(shell.run("%%skmemory notes\none\nline\n \n\ntwo\n\nthree\n", "a")) == "Saved 3 texts to notes."
    shell.run("%%skmemory notes\ntwo", "b")
    embedded(server)
    shell.run("%%skmemory notes\none\nline\n\nfour", "a")
    assert (texts(kernel), embedded(server)) == (["four", "one\nline", "two"], ["four"])
    shell.run("%%skmemory other\nfour", "a")
    assert (texts(kernel), texts(kernel, "other")) == (["two"], ["four"])


def test_hits_show_as_a_table_in_which_text_stays_text(kernel, shell):
    kernel.memory().save("<img src=x> text", "<i>key", {"<u>field": "<s>value"})
    html = shell.ipython.display_formatter.format(kernel.memory().recall("img src x text"))[0]["text/html"]
    assert ">1.00</td>" in html
    assert all(escape(text) in html for text in ("<img src=x> text", "<i>key", "<u>field: <s>value"))


def test_cells_without_ids_add_no_duplicates(kernel, shell):
    for body in ("one", "one", "two"):
        shell.run(f"%%skmemory notes\n{body}")
    shell.run("for text in ('three', 'four'): get_ipython().run_cell_magic('skmemory', 'notes', text)", "a")
    assert texts(kernel) == ["four", "one", "three", "two"]


def test_a_copied_notebook_leaves_the_originals_paragraphs(kernel, shell, monkeypatch):
    for name in ("first", "second"):
        monkeypatch.setitem(os.environ, "JPY_SESSION_NAME", f"{name}.ipynb")
        shell.run(f"%%skmemory notes --path notes.db\n{name}", "a")
    assert texts(kernel) == ["first", "second"]


def test_the_skill_outlives_the_cell_that_first_opened_a_collection(kernel, shell):
    shell.run("%%skmemory notes\none", "a")
    shell.run("%%skfunction ask\n{{recall $input}}", "a")
    assert shell.run("ask('one')") == "echo: one"


def test_rows_with_equal_texts_keep_their_keys_in_any_order(kernel):
    notes, users = kernel.memory("notes"), [{"user": "a"}, {"user": "b"}]
    notes.save_many(["good"] * 2, metadata=users)
    notes.save_many(["good"] * 2, metadata=users[::-1])
    assert len(notes.recall("good", where={"user": pd.Series(["a", "b"])})) == len(notes) == 2
