"""A summary says little, and in plain words."""

import re

import numpy as np
import pytest
from tables import numbers

import sapwood
from sapwood import Condition, Rule
from sapwood.base.notes import NoteTemplate, Severity
from sapwood.report.words.held_out import held_out_sentence
from sapwood.report.words.notes import brief_notes
from sapwood.rules.measures import HeldOut, Unit

READ = NoteTemplate(Severity.INFO, "{columns} is read as {kind}.")
LEAK = NoteTemplate(Severity.WARNING, "{columns} is leak {number}.")
RULES = [Rule([Condition("tested", ">", 1)])]


def test_warnings_come_first_and_then_the_notes_on_what_the_rules_test():
    notes = [READ("other", kind="codes"), READ("tested", kind="times"), LEAK("a", number=1)]
    assert brief_notes(notes, RULES, rest_in="there") == [
        "Note: 'a' is leak 1.",
        "Note: 'tested' is read as times.",
        "1 more note: see there.",
    ]


def test_a_warning_that_is_only_counted_is_said_to_be_one():
    notes = [READ("tested", kind="times"), *(LEAK("a", number=n) for n in range(3))]
    assert brief_notes(notes, RULES, rest_in="there")[2:] == [
        "2 more notes, with 1 warning: see there."
    ]


def test_the_notes_that_are_counted_are_kept(flows_path):
    explained = sapwood.explain(flows_path, "alert", ignore="kind")
    assert "flow_id" not in repr(explained)
    assert repr(explained).endswith("1 note: see .notes.")
    for notes in (explained.notes, explained.to_dict()["notes"]):
        assert any("flow_id" in note for note in notes)


def test_a_caution_is_said_once_and_repeats_no_count():
    rows, at = numbers(rows=900, columns=2), np.arange(900)
    rows[at % 100 == 0, 0] += 30
    rows[at % 100 == 50, 1] += 30
    shown = repr(sapwood.explain(rows, at % 50 == 0))
    assert re.findall("Caution.*", shown) == [
        "Caution, rules 1 and 2: too few anomalies to be sure of."
    ]


@pytest.mark.parametrize("ranges", [[(0, 1), (0.3, 0.6)], [(0.3, 0.6), (0.02, 1)]])
def test_a_range_that_tells_nothing_is_not_printed(ranges):
    sentence = held_out_sentence(HeldOut(0.5, 0.5, 40, Unit.TIME, *ranges))
    assert "too few incidents to tell" in sentence
    assert "–" not in sentence


def test_no_word_of_the_method_is_needed(command, flows_path, tmp_path):
    log = flows_path.with_name("auth.log")
    for given in ([flows_path, "--label", "alert", "--ignore", "kind"], [log]):
        _, out, err = command("explain", *given, "--kinds", "--out", tmp_path)
        page = re.sub(
            "(?s)<(script|style|pre).*?</\\1>", "", (tmp_path / "report.html").read_text()
        )
        assert not re.findall(r"(?i)\b(?:folds?|episodes?|tied|oddness)\b", out + err + page)
