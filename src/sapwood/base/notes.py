"""What was dropped, assumed or found suspect, as values. Only `str` puts a note into words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from string import Formatter
from typing import Any

from sapwood.base.words import counted, listing, option

_MOST_NAMED = 40


class Severity(IntEnum):
    OUTCOME = 0  # it repeats what the result shows
    INFO = 1
    WARNING = 2  # it may undermine the result


@dataclass(frozen=True)
class NoteTemplate:
    """Call a template with columns and facts to make a note.

    >>> template = NoteTemplate(Severity.INFO, "{columns} lacks {gaps:#cell}; see {--missing}.")
    >>> str(template("fee", gaps=2, missing=-1))
    "'fee' lacks 2 cells; see missing=-1."
    """

    severity: Severity
    text: str
    details: tuple[str, ...] = ()  # facts in which notes may differ and still be merged
    topic: str = ""  # a rules file saves it, so that new data does not warn of what the old drew

    def __call__(self, *columns: str, **facts: Any) -> "Note":
        return Note(self, columns, tuple(facts.items()))


@dataclass(frozen=True)
class Note:
    template: NoteTemplate
    columns: tuple[str, ...]  # those that it is about
    facts: tuple[tuple[str, Any], ...]

    def __str__(self) -> str:
        facts = {"columns": listing(map(repr, self.columns)), **dict(self.facts)}
        return _Wording().vformat(self.template.text, (), facts)


class _Wording(Formatter):
    def get_value(self, key: int | str, _: Sequence[Any], facts: Mapping[str, Any]) -> Any:
        name = str(key).removeprefix("--")
        return facts[name] if name == key else option(name, facts.get(name))

    def format_field(self, value: Any, spec: str) -> str:
        return counted(value, *spec[1:].split("/")) if spec.startswith("#") else format(value, spec)


def worded(notes: Iterable[Note]) -> tuple[str, ...]:
    """The gravest first. Notes that say the same of several columns become one.

    >>> template = NoteTemplate(Severity.INFO, "{columns} is a time; see {--keep}.")
    >>> worded(template(name, keep=name) for name in "abc")
    ("'a' is a time; see keep='a'. Likewise for 'b' and 'c'.",)
    """
    groups: dict[object, list[Note]] = {}
    for note in sorted(notes, key=lambda note: -note.template.severity):
        groups.setdefault(_gist(note), []).append(note)
    return tuple(_merged(*group) for group in groups.values())


def _gist(note: Note) -> object:
    subjects = {repr(name) for name in note.columns}
    facts = [(key, repr(fact)) for key, fact in note.facts if key not in note.template.details]
    return note.template, *(pair for pair in facts if pair[1] not in subjects)


def _merged(first: Note, *others: Note) -> str:
    names = dict.fromkeys(n for note in others for n in note.columns if n not in first.columns)
    likewise = f" Likewise for {listing(map(repr, names), _MOST_NAMED)}." if names else ""
    return f"{first}{likewise}"


def topics_of(notes: Iterable[Note]) -> set[tuple[str, str]]:
    """What the notes are about, without their wording: each topic with each of its columns."""
    named = (note for note in notes if note.template.topic)
    return {(note.template.topic, column) for note in named for column in note.columns or [""]}
