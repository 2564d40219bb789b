"""The few notes that go with a summary. The others are counted."""

from collections.abc import Sequence

from sapwood.base.notes import Note, Severity, worded
from sapwood.base.words import counted, printable
from sapwood.rules.condition import tested_columns
from sapwood.rules.rule import PlainRule, conditions_in

_SHOWN = 2


def warnings_in(notes: Sequence[Note]) -> list[Note]:
    return [note for note in notes if note.template.severity == Severity.WARNING]


def beyond_the_result(notes: Sequence[Note]) -> list[Note]:
    """Leave out the notes that only repeat what the result shows."""
    return [note for note in notes if note.template.severity > Severity.OUTCOME]


def brief_notes(notes: Sequence[Note], rules: Sequence[PlainRule], *, rest_in: str) -> list[str]:
    """Give the lines for the notes that could change what the reader does, and count the rest."""
    notes, warnings = beyond_the_result(notes), warnings_in(notes)
    tested = set(tested_columns(*conditions_in(rules)))
    # How a column was read hardly matters if no rule tests it. A note with no column is about rows.
    bearing = [n for n in notes if n in warnings or not n.columns or tested & set(n.columns)]
    shown = worded(bearing)[:_SHOWN]
    lines = [printable(f"Note: {text}") for text in shown]
    if rest := set(worded(notes)) - set(shown):
        count = counted(len(rest), "more note" if shown else "note")
        if grave := rest & set(worded(warnings)):
            count += f", with {counted(len(grave), 'warning')}"
        lines.append(f"{count}: see {rest_in}.")
    return lines
