"""The pages that are generated from the code."""

import tomllib

import pytest
from generate import keys, reference, source

from gridloom.agents.discovery.setup import POLICIES
from gridloom.model.settings import keys_of


def test_the_reference_is_up_to_date():
    stored = {path.name: path.read_text(encoding="utf-8") for path in reference.FOLDER.glob("*.md")}
    assert stored == reference.pages(), "docs/reference/ is stale. In the checkout, run: python -m docs.generate"


@pytest.mark.parametrize(
    ("module", "old", "new", "message"),
    [
        (
            "scenario.faults",
            '"""When it begins."""',
            "",
            "FaultSettings.at in gridloom/scenario/faults.py has no meaning",
        ),
        (
            "agents.boinc.messages",
            '"""Answers a `Result`."""',
            "pass",
            "Received in agents/boinc/messages.py has no doc",
        ),
        (
            "scenario.faults",
            "class FaultSettings(",
            "class New(Settings):\n    a: int\nclass FaultSettings(",
            "faults:New",
        ),
        ("scenario.build", "scenarios.md#limits", "scenarios.md#gone", "#gone, which does not exist"),
    ],
)
def test_what_is_not_described_is_refused(module, old, new, message, monkeypatch):
    assert old in source.modules()[module]
    monkeypatch.setitem(source.modules(), module, source.modules()[module].replace(old, new))
    with pytest.raises(source.Undocumented, match=message):
        reference.pages()


def test_each_default_as_it_is_shown_reads_back_to_the_default():
    classes = [source.find(part.source) for _, _, parts in keys.PAGES.values() for part in parts]
    shown = [(cls, key) for cls in (*classes, *(p.Keys for p in POLICIES.values())) for key in keys.described(cls)]
    literal = [(keys_of(cls)[key.name], key.literal) for cls, key in shown if key.literal]
    assert len(literal) > 150
    for (field, parse), text in literal:
        assert parse(tomllib.loads(f"value = {text}")["value"]) == field.default, field.name
