import contextlib
import datetime
import gzip
import pickle
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from scripted_server import error

import sk_magics as sk
from sk_magics.core_skills import Files, Http, Time, summary

MOMENT = datetime.datetime(2025, 1, 12, 21, 15, 7, tzinfo=datetime.timezone(datetime.timedelta(hours=-8), "PST"))


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("text.TrimStart ' a '", "a "),
        ("TextSkill.trim_end ' a '", " a"),
        ("text.Trim ' a '", "a"),
        ("TextPlugin.Uppercase 'é'", "É"),
        ("text.lowercase 'É'", "é"),
        ("text.Length 'four'", "4"),
        ("text.Concat 'a' input2='b'", "ab"),
        ("text.Echo 'a'", "a"),
        ("math.Add '1' Amount='2'", "3"),
        ("math.Add '0.1' amount='0.2'", "0.3"),
        ("MathSkill.SubtractAsync '2' amount='2'", "0"),
        ("math.multiply '12345678901234567890' amount='3'", "37037036703703703670"),
        ("math.divide '7' amount='2'", "3.5"),
        ("date", "Sunday, 12 January, 2025"),
        ("time.Today", "Sunday, 12 January, 2025"),
        ("time.iso_date", "2025-01-12"),
        ("TimeSkill.Now", "Sunday, January 12, 2025 09:15 PM"),
        ("time.utcNow", "Monday, January 13, 2025 05:15 AM"),
        ("time.Time", "09:15:07 PM"),
        ("year}} {{month}} {{monthNumber}} {{day}} {{dayOfWeek", "2025 January 01 12 Sunday"),
        ("hour}} {{hourNumber}} {{minute}} {{TimeSkill.Second", "09 PM 21 15 07"),
        ("timeZoneOffset}} {{timeZoneName", "-0800 PST"),
        ("time.DaysAgo '13'", "Monday, 30 December, 2024"),
        ("time.DateMatchingLastDayName 'sunday'", "Sunday, 05 January, 2025"),
        ("time.date_matching_last_day_name day_name='Friday'", "Friday, 10 January, 2025"),
    ],
)
def test_the_names_that_prompts_use(kernel, block, expected):
    kernel.import_core("text")
    kernel.import_core("MathPlugin")
    kernel.add(Time(lambda: MOMENT))
    assert kernel.function("{{" + block + "}}").render()[0]["content"] == expected


@pytest.mark.parametrize(
    ("name", "options", "problem"),
    [
        ("maths", {}, "Did you mean 'math'"),
        ("files", {}, "--folder"),
        ("files", {"folder": "nowhere"}, "no folder"),
        ("http", {}, "--hosts"),
        ("http", {"hosts": []}, "at least one"),
        ("http", {"hosts": ["a.test/only/here"]}, "not a host"),
        ("http", {"hosts": ["*"]}, "not a host"),
        ("text", {"folder": "."}, "no option 'folder'"),
    ],
)
def test_bad_options_are_explained(kernel, name, options, problem):
    with pytest.raises(sk.SkError, match=problem):
        kernel.import_core(name, **options)


def test_a_prompt_that_holds_the_time_replays_later(server):
    def answer(moment, mode):
        kernel = sk.Kernel(model="test-model", base_url=server.url)
        kernel.add(Time(lambda: moment))
        kernel.record("replies.jsonl", mode)
        try:
            return kernel.function("It is {{time.now}}")()
        finally:
            kernel.record(None)

    assert answer(MOMENT, "auto") == answer(MOMENT + datetime.timedelta(days=400), "replay")


def test_a_long_conversation_is_summed_up_in_parts_that_fit(kernel, server, monkeypatch):
    monkeypatch.setattr(summary, "MAX_PART_CHARACTERS", 2000)
    full = error(400, "maximum context length exceeded", code="context_length_exceeded")
    server.default = lambda request: full if len(text := request["messages"][0]["content"]) > 1500 else text
    kernel.import_core("summary")
    lines = [f"Ada: point {number}" for number in range(400)]
    answer = kernel["ConversationSummaryPlugin.SummarizeConversation"]("\n".join(lines))
    assert [line for line in answer.splitlines() if line.startswith("Ada")] == lines


def test_an_empty_conversation_costs_nothing(kernel, server):
    assert kernel.import_core("summary")["get_conversation_topics"](" ") == ""
    assert server.requests == []


@pytest.fixture
def data(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "sub").mkdir()
    (data / "a.txt").write_text("\ufeffinside", "utf-8")
    (data / ".env").write_text("secret")
    (tmp_path / "data-private").mkdir()
    (tmp_path / "data-private/b.txt").write_text("secret")
    (data / "out").symlink_to(tmp_path / "data-private")
    (data / "new").symlink_to(tmp_path / "data-private/new.txt")
    (data / "env").symlink_to(data / ".env")
    (data / "loop").symlink_to(data / "loop")
    return data


def test_files_are_read_only_unless_writing_is_allowed(shell, kernel, data):
    shell.run("%skimport files --folder data")
    assert kernel["FileIOSkill.ReadAsync"]("sub/../a.txt") == "inside"
    assert kernel["files.list_files"]() == ["a.txt", "sub/"]
    assert "files.write" not in kernel
    shell.run("%skimport files --folder data --writable")
    kernel["files.write"]("deep/c.txt", "one")
    with pytest.raises(sk.SkError, match="exists already"):
        kernel["files.write"]("deep/c.txt", "two")
    kernel["files.write"]("deep/c.txt", "three", overwrite=True)
    assert (data / "deep/c.txt").read_text() == "three"
    shell.run("%skimport files --folder data")
    assert "files.write" not in kernel


def test_a_template_cannot_write_without_approval(kernel, data):
    kernel.add(pickle.loads(pickle.dumps(Files("data", writable=True))))
    kernel.approve = lambda call: False
    with pytest.raises(sk.SkError, match=r"Files\.write"):
        kernel.function("{{files.write 'c.txt' content='x'}}")()
    assert not (data / "c.txt").exists()


def test_no_path_leaves_the_folder(data, tmp_path):
    files, chance = Files("data", writable=True), random.Random(3)
    parts = ["..", ".", "sub", "out", "new", "env", ".env", "loop", "data-private", "b.txt", "\0"]
    paths = ["/".join(chance.choices(parts, k=chance.randint(1, 4))) for _ in range(500)]
    for path in [*paths, "loop/../out/b.txt", "../data-private/b.txt", str(tmp_path / "data-private/b.txt")]:
        with contextlib.suppress(sk.SkError):
            assert files.read(path) != "secret"
        with contextlib.suppress(sk.SkError):
            files.write(path, "changed", overwrite=True)
    assert [each.read_text() for each in (*(tmp_path / "data-private").iterdir(), data / ".env")] == ["secret"] * 2
    assert sorted(each.name for each in tmp_path.iterdir()) == ["data", "data-private"]


def test_large_and_binary_files_are_refused(data):
    (data / "image").write_bytes(b"\xff")
    with pytest.raises(sk.SkError, match="not UTF-8"):
        Files("data").read("image")
    with pytest.raises(sk.SkError, match="limit of 3 bytes"):
        Files("data", max_bytes=3).read("a.txt")


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, headers, content = 200, {}, f"{self.command} {self.headers['Content-Type']} ".encode() + body
        if self.path.startswith("/to/") or self.path == "/circle":
            status, headers = 307, {"Location": unquote(self.path.removeprefix("/to/"))}
        elif self.path == "/packed":
            headers, content = {"Content-Encoding": "gzip"}, gzip.compress(b"a" * 3_000_000)
        elif self.path == "/missing":
            status = 404
        elif self.path == "/slow":
            self.rfile.read()
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *args):
        pass


@pytest.fixture
def sites():
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Site) for _ in range(2)]
    for each in servers:
        each.seen, each.host, each.handle_error = [], f"127.0.0.1:{each.server_port}", lambda *_: None
        threading.Thread(target=each.serve_forever, args=(0.005,), daemon=True).start()
    yield servers
    for each in servers:
        each.shutdown()
        each.server_close()


def test_http_reaches_an_allowed_host(shell, kernel, sites):
    shell.run(f"%skimport http --hosts {sites[0].host} {sites[1].host}")
    moved = f"http://{sites[0].host}/to/http://{sites[1].host}/page"
    assert kernel["HttpSkill.GetAsync"](moved) == "GET None "
    assert kernel["http.post"](moved, '{"a": "é"}') == 'POST application/json {"a": "é"}'
    assert kernel["http.put"](moved, "a") == "PUT text/plain; charset=utf-8 a"
    assert [each.name for each in kernel.functions if not each.confirm] == ["get"]
    assert all(each.recorded for each in kernel.functions)


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("http://{other}/", "not allowed"),
        ("http://{ours}@{other}/", "not allowed"),
        ("http://{ours}/to/http://{other}/", "not allowed"),
        ("http://{ours}/to/%2F%2F{other}/", "not allowed"),
        ("ftp://{ours}/", "not allowed"),
        ("{ours}", "not allowed"),
        ("http://{ours}/circle", "more than 5 times"),
        ("http://{ours}/packed", "larger than the limit"),
        ("http://{ours}/missing", "answered 404"),
        ("http://{ours}/slow", "within 0.3 seconds"),
    ],
)
def test_http_keeps_to_its_hosts_and_limits(kernel, sites, url, problem):
    kernel.add(Http(sites[0].host, timeout=0.3 if "slow" in url else 30))
    with pytest.raises(sk.SkError, match=problem):
        kernel["http.get"](url.format(ours=sites[0].host, other=sites[1].host))
    assert sites[1].seen == []


@pytest.mark.parametrize("host", ["127.0.0.1", "https://{ours}"])
def test_a_host_allows_no_other_port_or_scheme(kernel, sites, host):
    kernel.import_core("http", hosts=[host.format(ours=sites[0].host)])
    with pytest.raises(sk.SkError, match="not allowed"):
        kernel["http.get"](f"http://{sites[0].host}/")
