"""What the file tools do with paths that they may use."""

import asyncio
import os
import re
import time
from itertools import product

import pytest

from orchestrator.launch import Observer
from tests.agents.scripts import edit, listing, read, search, steps, write
from tests.support.model_server import Reply
from tests.support.sandbox import KEY
from workers.tools import editing, paging, patterns, reading

READ = ["read_file", "list_files", "search_files"]


@pytest.mark.parametrize(
    ("level", "names"),
    [
        (None, []),
        ("read", READ),
        ("write", [*READ, "write_file", "edit_file"]),
        ("all", [*READ, "write_file", "edit_file", "shell", "read_output"]),
    ],
)
def test_a_child_has_only_the_tools_of_its_level(use, fanfold, server, level, names):
    use(write("made"), tools=level)
    assert [tool["function"]["name"] for tool in server.asks[0].body.get("tools", [])] == names
    assert (fanfold.root / "made").exists() == ("write_file" in names)


def test_only_a_write_takes_a_permit(use, fanfold):
    def permits():
        return sum(path.read_text().count('"kind":"permit"') for path in fanfold.root.rglob("replay.ndjson"))

    use(listing(), search("x"))
    assert permits() == 0
    assert use(write("a/b/c.txt", "é\r\n"), write("d"), read("a/b/c.txt"))[2] == "é\r\n"
    assert permits() == 1


def test_mistakes_are_told_to_the_model_which_goes_on(use, fanfold):
    fanfold.write("folder/a.txt", "one one\n")
    fanfold.write("binary", "\0\1")
    fanfold.write("locked", "old").chmod(0o444)
    os.mkfifo(fanfold.root / "pipe")
    (fanfold.root / "loop").symlink_to("loop")
    mistakes = [
        (("fly", {}), "no tool named fly"),
        (("read_file", {}), "missing required field `path`"),
        (("read_file", ["a"]), "Expected `object`"),
        (read("folder/a.txt", lines=3), "unknown field `lines`"),
        (read("folder/a.txt", offset=0), ">= 1"),
        (read("folder/a.txt", offset=5), "only 1 line"),
        (read("nothing"), "No such file"),
        (read("folder"), "is a folder"),
        (read("binary"), "is binary"),
        (read("pipe"), "not a regular file"),
        (read("loop"), "not a regular file"),
        (read("a\0b"), "NUL"),
        (read("x" * 5000), "too long"),
        (write("pipe"), "not a regular file"),
        (write("folder"), "is a folder"),
        (write("folder/a.txt/b"), "exists"),
        (write("locked"), "read-only"),
        (edit("nothing", "a", "b"), "No such file"),
        (edit("folder/a.txt", "two", "b"), "not in the file"),
        (edit("folder/a.txt", "one", "b"), "occurs 2 times"),
        (edit("folder/a.txt", "", "b"), "length >= 1"),
        (listing(path="nothing"), "No such file"),
        (listing(glob="{1..9999}"), "not a valid glob"),
        (search("("), "not a valid pattern"),
        (search("((a{999}){999}){999}"), "too large"),
    ]
    for result, (_, expected) in zip(use(*(wanted for wanted, _ in mistakes)), mistakes, strict=True):
        assert result.startswith("Error: ")
        assert expected in result
    assert (fanfold.read("folder/a.txt"), fanfold.read("locked")) == ("one one\n", "old")


def test_the_pages_of_a_long_file_add_up_to_it_and_never_split_a_key(ask, fanfold, server):
    long_line = "x" * (paging.PAGE_CHARACTERS - 8) + KEY + "y" * paging.PAGE_CHARACTERS + "\n"
    text = "".join(f"line {n}\n" for n in range(2500)) + long_line + "the end"
    fanfold.write("long.txt", text)
    footer = re.compile(r"\[There is more. Go on with (.*)\.\]$|\n\[This line is longer. Go on with (.*)\.\]$")

    def script(ask):
        more = footer.search(ask.tool_results[-1]) if ask.tool_results else None
        if ask.tool_results and not more:
            return "done"
        place = dict(re.findall(r"(\w+)=(\d+)", more[0])) if more else {}
        return Reply(tools=[read("long.txt", **place)])

    server.script = script
    ask(tools="read")
    pages = server.asks[-1].tool_results
    assert len(pages) == 5
    assert "".join(footer.sub("", page) for page in pages) == text.replace(KEY, "[redacted]")


def test_list_and_search_skip_what_git_ignores_unless_it_is_named(use, fanfold):
    fanfold.write(".gitignore", "node_modules/\n*.log\n!keep.log\n/top.txt\n[\n")
    fanfold.write("src/.gitignore", "made.py\n")
    for name in ("node_modules/m/i.js", "a.log", "keep.log", "top.txt", "src/top.txt", "src/made.py", "src/d/b.py"):
        fanfold.write(name, "first\r\na Needle\r\n")
    os.mkfifo(fanfold.root / "pipe")
    assert use(
        listing(),
        listing(path="node_modules"),
        listing(glob="*.{py,txt}"),
        listing(path="src", glob="d/*.py"),
        listing(path="src", offset=2, limit=1),
        search("needle$", ignore_case=True, path="src"),
        search("needle"),
        search("^first", path="a.log"),
    ) == [
        ".gitignore\nkeep.log\nsrc/.gitignore\nsrc/top.txt\nsrc/d/b.py\n",
        "node_modules/m/i.js\n",
        "src/top.txt\nsrc/d/b.py\n",
        "src/d/b.py\n",
        "src/top.txt\n[There is more. Go on with offset=3.]",
        "src/top.txt:2:a Needle\nsrc/d/b.py:2:a Needle\n",
        "[No matches.]",
        "a.log:1:first\n",
    ]


def test_search_numbers_the_lines_of_a_large_file_and_clips_long_ones(use, fanfold):
    lines = ["hit" if n % 20_000 == 0 else "" if n % 7 == 0 else "some filler" for n in range(1, 100_001)]
    fanfold.write("big.txt", "\n".join(lines) + "\n")
    fanfold.write("wide.js", "a" * 9000 + "needle" + "b" * 9000)
    hits, wide = use(search("^hit$"), search("needle"))
    assert hits == "".join(f"big.txt:{n}:hit\n" for n in range(20_000, 100_001, 20_000))
    assert re.fullmatch(r"wide.js:1:…a{100}needleb{194}…\n", wide)


def test_a_pathological_pattern_is_given_up(use, fanfold, monkeypatch):
    monkeypatch.setattr(patterns, "_MATCH_SECONDS", 0.1)
    fanfold.write("a.txt", "a" * 200 + "!")
    assert use(search("^(a|aa)+$")) == ["Error: The pattern takes too long to match. Give a simpler one."]


def test_endless_scans_hold_up_no_other_call_and_end_with_their_own(run_flow, fanfold, server, monkeypatch):
    scanning = set()

    def endless_tree(guard, given, glob):
        scanning.add(given)
        while True:
            time.sleep(0.001)
            yield None

    async def script(ask):
        if ask.prompt != "quick":
            return Reply(tools=[listing(path=ask.prompt)])
        while len(scanning) < 10:
            await asyncio.sleep(0.01)
        return ask.tool_results[0] if ask.tool_results else Reply(tools=[read("a.txt")])

    async def flow(run):
        async def branch(prompt):
            run.log(await run.agent(prompt, label="x", tools="read"))
            observer.stop.set()

        await run.pipeline(["quick", *map(str, range(10))], branch)

    monkeypatch.setattr(reading, "files_under", endless_tree)
    fanfold.write("a.txt", "read meanwhile")
    server.script, observer = script, Observer()
    assert run_flow(flow, observer=observer).status == "cancelled"
    assert b"read meanwhile" in next(fanfold.root.rglob("journal.ndjson")).read_bytes()


def test_an_edit_keeps_the_bytes_line_ends_mode_and_link_that_it_does_not_touch(use, fanfold):
    path = fanfold.root / "script.sh"
    path.write_bytes(b"\xef\xbb\xbfcaf\xe9\r\nmixed\none\r\ntwo\r\nlast")
    path.chmod(0o775)
    (fanfold.root / "link").symlink_to("script.sh")
    use(edit("link", "mixed\none\ntwo", "mixed\none\n1½\n2"), edit("link", "ast", "east\nmore"))
    assert path.read_bytes() == b"\xef\xbb\xbfcaf\xe9\r\nmixed\none\r\n1\xc2\xbd\r\n2\r\nleast\r\nmore"
    assert (path.stat().st_mode & 0o777, (fanfold.root / "link").is_symlink()) == (0o775, True)


def test_an_edit_is_a_plain_replacement_but_for_line_ends():
    def plain(text):
        return text.replace("\r\n", "\n")

    texts = ["".join(pair) for pair in product(["", "a", "\n", "\r\n"], repeat=2)]
    for before, old, after, new in product(texts[::3], texts[1:], texts, texts[::2]):
        data = (before + old + after).encode()
        edited = editing._edited(data, editing.EditFile("f", old, new, replace_all=True))
        assert plain(edited.decode()) == plain(data.decode()).replace(plain(old), plain(new))
        assert editing._edited(data, editing.EditFile("f", old, old, replace_all=True)) == data


def test_calls_that_edit_one_file_at_once_lose_no_edit_even_in_two_processes(fanfold, server):
    all_have_asked = asyncio.Barrier(40)

    async def script(ask):
        if ask.turn == 1:
            await all_have_asked.wait()
        return steps([edit("shared.txt", f"<{ask.prompt}>", ".")])(ask)

    server.script = script
    fanfold.write("shared.txt", "".join(f"<{half}{n}>" for half in "ab" for n in range(20)))
    body = 'await run.pipeline(range(20), lambda n: run.agent(f"{half}{n}", label="x", tools="write"))'
    fanfold.workflow(body, parameters="run, half: str")
    for running in [fanfold.start("run", "flow.py", "--", half) for half in "ab"]:
        running.wait(0)
    assert fanfold.read("shared.txt") == "." * 40


def test_a_write_that_fails_halfway_leaves_the_old_file(use, fanfold, monkeypatch):
    path = fanfold.write("folder/a.txt", "old")
    real_write = os.write

    def filling_up(descriptor, data):
        if bytes(data) == b"too much":
            real_write(descriptor, b"too")
            raise OSError(28, "No space left on device")
        return real_write(descriptor, data)

    monkeypatch.setattr(os, "write", filling_up)
    assert use(write("folder/a.txt", "too much")) == ["Error: No space left on device."]
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_a_key_is_not_overwritten_by_its_redaction(use, fanfold):
    fanfold.write("conf.ini", f"key={KEY}\n")
    seen, written = use(read("conf.ini"), write("conf.ini", "key=[redacted]\nmore=1\n"))
    assert (seen, "use edit_file" in written, fanfold.read("conf.ini")) == ("key=[redacted]\n", True, f"key={KEY}\n")


def test_bytes_that_are_not_utf_8_are_not_overwritten_by_their_stand_in(use, fanfold):
    (fanfold.root / "old.txt").write_bytes(b"caf\xe9")
    assert "use edit_file" in use(write("old.txt", "caf\ufffd au lait"))[0]
    assert (fanfold.root / "old.txt").read_bytes() == b"caf\xe9"


def test_tools_on_anthropics_api(ask, fanfold, server):
    settings = fanfold.read("fanfold.toml").replace("openai-chat", "anthropic").replace(server.url, server.origin)
    fanfold.write("fanfold.toml", settings)
    server.script = steps([write("a.txt", "read back"), read("a.txt")])
    assert ask(tools="write").result == "done"
    assert "read back" in str(server.asks[-1].body["messages"][-1])
