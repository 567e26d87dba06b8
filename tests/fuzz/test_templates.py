"""The templates of `map` and `prompt_file`: every slot is filled once, and all else stays as it is."""

from contextlib import suppress

from evidence.errors import Refused
from evidence.items import ItemList
from orchestrator import launch, workflow
from orchestrator.launch.templates import Template
from tests.fuzz.damage import ODD_TEXTS, damaged

DATA = [*ODD_TEXTS, "{id}", "{{id}}", "{", "}", r"\1", r"\g<0>"]
PROSE = [" ", "\n", "é", "\\", "$1", '{"a": 1}', '{"a": {"b": [1]}}', "{}", " { ! } "]


def template_and_prompt(random, forms):
    """`forms` pairs what is written with what it must become. The first is always used."""
    parts = [forms[0], *random.choices([*forms, *((text, text) for text in PROSE)], k=random.randrange(12))]
    random.shuffle(parts)
    return ("Say " + "".join(texts) for texts in zip(*parts, strict=True))


def test_map_fills_its_placeholders_and_nothing_else(fuzz, tmp_path):
    def case(random):
        row = {"id": random.choice(DATA), "Due Date": random.choice(DATA), "Cost (€)": random.choice(DATA)}
        forms = [(f"{{{name}}}", cell) for name, cell in row.items()]
        forms += [("{due_date}", row["Due Date"]), ("{ ID }", row["id"]), ("{{id}}", "{id}"), ("{{other}}", "{other}")]
        text, prompt = template_and_prompt(random, forms)
        assert Template(text, ItemList([row]), tmp_path).fill(row) == prompt

        spoiled = damaged(random, text.encode(), [b"{" * 3000, b"}", b"{item}", b"{content}", b"{" + b" " * 3000])
        with suppress(Refused):
            Template(spoiled.decode(errors="replace"), ItemList([row, "line", None]), tmp_path).check(str)

    fuzz(case, quick=300)


def test_a_prompt_file_fills_its_slots_and_nothing_else(fuzz, tmp_path):
    def case(random):
        expected = {}
        for number in range(50):
            value = random.choice(DATA)
            forms = [("{{id}}", value), ("{{ id }}", value), ("{id}", "{id}")]
            text, prompt = template_and_prompt(random, forms)
            saved = text.replace("\n", random.choice(["\n", "\r\n"]))
            (tmp_path / f"{number}.md").write_bytes(saved.encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])))
            expected[f"{number}.md", value] = prompt

        async def flow(run):
            return [run.prompt_file(name, id=value) for name, value in expected]

        assert launch(workflow(flow), project=tmp_path).result == list(expected.values())

    fuzz(case, quick=2)
