"""Finds reasons by asking the detector. One search gives the columns of all three parts.

Its gains are the importance, the rule has one condition on each column, and the counterfactual
takes those columns from the nearest normal row that clears the flag.
"""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import chunks, stage
from sapwood.reasons.boxes import FoundBox
from sapwood.reasons.donors import NO_DONOR, Donors
from sapwood.reasons.drafts import ReasonDraft, in_order
from sapwood.reasons.finding import Finding, Workbench
from sapwood.reasons.influence import effects_from
from sapwood.reasons.picked import PickedExtremes
from sapwood.reasons.probe import NO_COLUMN, Swaps, blame, marked
from sapwood.reasons.standing import Standing
from sapwood.reasons.tuning import TUNING
from sapwood.reasons.words import RarePart

_BATCH_ROWS = 512


def by_detector(
    bench: Workbench, swaps: Swaps, donors: Donors, picked: PickedExtremes | None, *, flagged: bool
) -> dict[int, Finding]:
    """Findings for the rows that the detector flags, where some column moves its score."""
    subjects, prober, names = bench.subjects, swaps.prober, swaps.prober.columns
    scores = swaps.unchanged(np.arange(subjects.table.height))
    asked = np.flatnonzero((scores > prober.limit) | (flagged & ~np.isnan(scores)))
    rarity, chances = subjects.rarity(names), prober.chance(scores).tolist()
    blamed = np.full((len(scores), bench.baseline.most_sides), NO_COLUMN)
    found: dict[int, Finding] = {}
    batches = [asked[part] for part in chunks(len(asked), _BATCH_ROWS)]
    with stage("Asking the detector", len(batches)) as advance:
        for rows in batches:
            columns, gains = blame(swaps, rows, scores[rows], rarity[rows], blamed.shape[1])
            blamed[rows] = columns
            changed = np.where(donors.movable[columns], columns, NO_COLUMN)
            givers = _nearest_clearing(swaps, donors, subjects.values[rows], rows, changed).tolist()
            for at in np.flatnonzero(gains[:, 0] > 0).tolist():
                row = int(rows[at])
                weights = {names[c]: g for c, g in zip(columns[at], gains[at], strict=True) if g}
                moved = [names[place] for place in changed[at] if place != NO_COLUMN]
                effects = effects_from(subjects, row, weights, moved, givers[at], by_detector=True)
                found[row] = Finding(chances[row], effects=effects)
            advance()
    _add_rules(bench, found, blamed, bench.baseline.places(names), picked)
    return found


def _nearest_clearing(
    swaps: Swaps, donors: Donors, values: Floats, rows: Ints, changed: Ints
) -> Ints:
    """For each row, the nearest donor whose cells in the `changed` columns clear the flag."""
    marks = marked(changed, len(swaps.prober.columns))
    near = donors.nearest(values, marks, marks, TUNING.nearest_for_detector)
    scores = swaps.scores(rows[:, None], near, changed[:, None], False)
    clears = (scores <= swaps.prober.limit) & (near != NO_DONOR)
    # A donor that has the row's own value in one of the columns would leave that one out.
    merit = clears * (1 + swaps.differences(rows[:, None], near, changed[:, None]))
    best = np.arange(len(rows)), merit.argmax(axis=1)
    return np.where(clears[best], near[best], NO_DONOR)


def _add_rules(
    bench: Workbench,
    found: dict[int, Finding],
    blamed: Ints,
    places: Ints,
    picked: PickedExtremes | None,
) -> None:
    """`blamed` lists each row's columns, and `places` has the column of each feature."""
    baseline, rows = bench.baseline, np.array(list(found), dtype=np.int64)
    of_features, of_patterns = np.split(places, [len(baseline.encodings)])
    _, parts = bench.subjects.parts(
        ((blamed[:, :, None] == of_patterns) & (of_patterns >= 0)).any(1)
    )
    place_of = dict(zip((s.pattern for s in baseline.searches), of_patterns.tolist(), strict=True))
    for batch in baseline.batches(len(rows)):
        standing = bench.subjects.standing(rows[batch])
        least = picked.chance(standing) if picked else np.zeros(len(standing.rarity))
        for at, row in enumerate(rows[batch].tolist()):
            finding, columns = found[row], blamed[row][blamed[row] != NO_COLUMN]
            finding.is_tail = least.item(at) > TUNING.strong_chance
            features = [np.flatnonzero(of_features == place).tolist() for place in columns]
            rare = [[p for p in parts[row] if place_of[p.pattern] == place] for place in columns]
            draft = None if finding.is_tail else _rule_on(bench, standing, at, row, features, rare)
            if draft is None:
                finding.chance = least.item(at) if finding.is_tail else 1.0
                continue
            finding.drafts = in_order(bench.single_conditions(standing, at, row), after=draft)
            share = draft.matched / baseline.rows.size
            finding.chance = max(finding.chance, share, least.item(at))


def _rule_on(
    bench: Workbench,
    standing: Standing,
    at: int,
    row: int,
    features: Sequence[list[int]],
    parts: Sequence[list[RarePart]],
) -> ReasonDraft | None:
    """One condition for each column, given its features and its rarest parts."""
    drafts, in_box = [], []
    for own_features, own_parts in zip(features, parts, strict=True):
        # A part of the cell is named unless the whole cell, or its shape, is rarer.
        sides = bench.boxes.on_columns(standing, at, [own_features]) if own_parts else []
        if own_parts and own_parts[0].matched <= bench.counts.within(sides):
            drafts.append(bench.drafter.of_part(own_parts[0]))
        else:
            in_box.append(own_features)
    box = bench.boxes.on_columns(standing, at, in_box, taken=len(drafts))
    if box:
        drafts.append(bench.drafter.of_box(row, FoundBox(tuple(box))))
    return bench.drafter.joined(drafts) if drafts else None
