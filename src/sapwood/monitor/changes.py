"""Changes in how a column is written, under which saved rules would count wrongly.

Each check asks for something that the old data did not hold, so a part of it passes them all.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.secrets import Guard
from sapwood.base.table import TICKS_PER_SECOND, Table, without_codes
from sapwood.base.words import exact, listing, percent
from sapwood.features.clock import ticks_per_second
from sapwood.rules.condition import Condition
from sapwood.rules.profile import (
    Extent,
    Profile,
    codes_in,
    finite,
    forms_in,
    is_amount,
    items,
    listed_values,
    sizes_of,
    variants_in,
)
from sapwood.rules.rule import conditions_in
from sapwood.rules.rule_set import PlainRuleSet, by_column, on_raw_columns
from sapwood.schema.sentinels import new_sentinel_notes
from sapwood.stats.evidence import Share, chance_of_gap

_CHANCE = 1e-4
_ENOUGH_CELLS = 30_000
_FEWEST_CELLS = 3
_FEWEST_AMOUNTS = 20
_LEAST_FACTOR = 1.5
_MOST_VALUES = 1_000


def _warning(template: str) -> NoteTemplate:
    return NoteTemplate(Severity.WARNING, template)


TAKEN_OVER = {
    "missing": _warning("{columns} is empty in {now} of the rows{then}."),
    "zero": _warning("{columns} is 0 in {now} of its cells{then}."),
    "digits": _warning("{columns} is a number in {now} of its cells{then}. Is it now coded?"),
    "no address": _warning("{columns} holds no IP address in {now} of its cells{then}."),
    "midnight": _warning(
        "{columns} has no time of day in {now} of its cells{then}, so rules see midnight."
    ),
}
RESPELLED = _warning("{columns} has {written} where a rule has {meant}. They do not match.")
ALWAYS_RESPELLED = _warning("{columns} has {written} where a rule has {meant}. They never match.")
RECODED = _warning(
    "{columns} no longer has {gone}, and has as many values as before, such as {new}."
)
RESCALED = _warning(
    "{columns} is typically {now}, and was {then} when the rules were found. Has its unit changed?"
)
OUT_OF_RANGE = _warning(
    "{columns} is beyond the range that the rules were found on in {now} of its cells. Has its "
    "unit changed?"
)
OTHER_TICKS = _warning("{columns} does not look like {kind}, which the rules take it for.")


# With any of these, a rule can no longer see what it was written for. A stray cell is not enough.
_BLINDING = {*TAKEN_OVER.values(), ALWAYS_RESPELLED, RECODED, RESCALED, OUT_OF_RANGE, OTHER_TICKS}


def blinded_columns(changes: Sequence[Note]) -> set[str]:
    return {name for note in changes if note.template in _BLINDING for name in note.columns}


def changes_in(table: Table, saved: PlainRuleSet) -> list[Note]:
    """The likeliest cause for each column. Without a profile, only what is plain in itself."""
    found = []
    for name, conditions in by_column(on_raw_columns(conditions_in(saved.rules))).items():
        if name in table.cells:
            notes = _changes(name, table.cells[name], conditions, saved.origin.profiles.get(name))
            found += sorted(notes, key=lambda note: note.template not in _BLINDING)[:1]
    return found


def _changes(
    name: str, values: pl.Series, conditions: Sequence[Condition], then: Profile | None
) -> Iterator[Note]:
    yield from _respelled(name, values, conditions, then)
    if is_amount(conditions):
        known: list[Any] = [*codes_in(conditions), *listed_values(conditions)]
        span = (then.span[0], then.span[1]) if then and then.span else None
        yield from new_sentinel_notes(name, values, known, span)
    some = values.gather_every(len(values) // _ENOUGH_CELLS | 1)  # odd, for rows that alternate
    for check in (_taken_over, _other_ticks, _recoded, _rescaled):
        yield from check(name, some, conditions, then)


def _respelled(
    name: str, values: pl.Series, conditions: Sequence[Condition], then: Profile | None
) -> Iterator[Note]:
    for written, meant in variants_in(values, listed_values(conditions)).items():
        if meant not in then.respelled if then else meant not in items(values):
            template = RESPELLED if meant in items(values) else ALWAYS_RESPELLED
            yield template(name, written=repr(written), meant=repr(meant))


def _taken_over(
    name: str, values: pl.Series, conditions: Sequence[Condition], then: Profile | None
) -> Iterator[Note]:
    for form, cells in forms_in(values, conditions).items():
        now = Share(int(cells.sum()), len(cells))
        if then and form in then.forms:
            if _is_beyond(now, then.forms[form], then.rows):
                before = f", against {percent(then.forms[form].share)} when the rules were found"
                yield TAKEN_OVER[form](name, now=percent(now.value), then=before)
        elif now.value == 1 and _is_never_meant(form, len(cells), conditions):
            yield TAKEN_OVER[form](name, now=percent(1), then="")


def _is_beyond(now: Share, then: Extent, rows: int) -> bool:
    """All the cells, and far more than ever came in a row; or most, where they had been rare."""
    earlier = Share(then.share * rows, rows)
    is_all = now.value == 1 and now.part > 2 * then.run
    is_most = now.value > 0.5 and then.share < 0.01 and now.part > earlier.part
    return (
        (is_all or is_most) and now.part >= _FEWEST_CELLS and chance_of_gap(earlier, now) < _CHANCE
    )


def _is_never_meant(form: str, cells: int, conditions: Sequence[Condition]) -> bool:
    if form == "midnight":
        return cells >= _FEWEST_CELLS and any(c.term == "hour" for c in conditions)
    return form in ("missing", "no address") and cells >= _FEWEST_AMOUNTS


def _other_ticks(
    name: str, values: pl.Series, conditions: Sequence[Condition], _: Profile | None
) -> Iterator[Note]:
    for kind in {c.kind for c in conditions} & TICKS_PER_SECOND.keys() if values.count() else ():
        if ticks_per_second(values) != TICKS_PER_SECOND[kind]:
            yield OTHER_TICKS(name, kind=kind)


def _recoded(
    name: str, values: pl.Series, conditions: Sequence[Condition], then: Profile | None
) -> Iterator[Note]:
    """A value that a rule lists is gone, and yet there are as many values as there were."""
    present = items(values)
    if not then or not then.distinct or len(present) < _FEWEST_CELLS:
        return
    counts = present.alias("value").value_counts().sort("count", "value", descending=[True, False])
    here = {exact(value): rows / len(present) for value, rows in counts.head(_MOST_VALUES).rows()}
    shares = {text: then.listed.get(text, 0) for text in map(exact, listed_values(conditions))}
    gone = sorted(text for text, share in shares.items() if share and text not in here)
    lost = sum(shares[text] for text in gone)
    is_beyond_chance = (1 - min(lost, 1)) ** len(present) < _CHANCE
    if gone and is_beyond_chance and counts.height >= then.distinct:
        others = sorted(
            here.keys() - shares.keys(), key=lambda text: (abs(here[text] - lost), text)
        )
        shown = (repr(Guard().shown(name, text)) for text in others[:3])
        yield RECODED(name, gone=listing(map(repr, gone)), new=listing(shown))


def _rescaled(
    name: str, values: pl.Series, conditions: Sequence[Condition], then: Profile | None
) -> Iterator[Note]:
    if not (then and then.span and then.sizes and is_amount(conditions)):
        return
    numbers = finite(without_codes(values, codes_in(conditions))[0])[0]
    numbers = numbers[numbers != 0]
    if len(numbers) < _FEWEST_AMOUNTS:
        return
    low, high, least = then.span
    outside = (numbers < low) | (numbers > high) | (np.abs(numbers) < least)
    sizes = sizes_of(numbers, np.ones(len(numbers)))
    shifts = np.log(sizes / then.sizes)
    # A new unit moves every quantile alike. A new mix of rows moves some far more than others.
    alike = shifts.min() * shifts.max() > 0 and np.abs(shifts).min() > np.abs(shifts).max() / 2
    spread = np.log(then.sizes[-1] / then.sizes[0])
    far = np.abs(shifts).min() > np.log(_LEAST_FACTOR) + 2 * spread / np.sqrt(len(numbers))
    if alike and far and outside.any():
        middle = len(sizes) // 2
        now, before = (exact(float(f"{side[middle]:.2g}")) for side in (sizes, then.sizes))
        yield RESCALED(name, now=now, then=before)
    elif outside.mean() > 0.5:
        yield OUT_OF_RANGE(name, now=percent(outside.sum() / values.count()))
