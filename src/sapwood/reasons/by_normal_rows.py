"""Finds reasons where no detector can be asked: the simplest rules that no normal row matches.

In order: one condition; a hole too large to be chance; a precise rule of the summary; and a box
grown side by side, which stands only if the row is strong or other anomalies bear it out.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.engines.population import NO_POSITION
from sapwood.reasons.causes import Cause
from sapwood.reasons.drafts import ReasonDraft, in_order
from sapwood.reasons.evidence import Remark
from sapwood.reasons.finding import Finding, Workbench
from sapwood.reasons.holes import Holes
from sapwood.reasons.reason import is_precise
from sapwood.reasons.standing import Standing, single_measures
from sapwood.reasons.tuning import TUNING
from sapwood.rules.rule import windows_in


def by_normal_rows(bench: Workbench, rows: Ints, causes: Mapping[int, Cause]) -> dict[int, Finding]:
    batches = [rows[part] for part in bench.baseline.batches(len(rows))]
    found = bench.baseline.run.map("Explaining rows", partial(_findings, bench, causes), batches)
    return {row: finding for batch in found for row, finding in batch.items()}


def _findings(bench: Workbench, causes: Mapping[int, Cause], rows: Ints) -> dict[int, Finding]:
    judge, standing, found = bench.baseline.judge, bench.subjects.standing(rows), {}
    chances, is_general = judge.chance(single_measures(standing)), np.zeros(len(rows), dtype=bool)
    for at, row in enumerate(rows.tolist()):
        drafts = in_order(bench.single_conditions(standing, at, row))
        found[row] = Finding(chances.item(at), drafts)
        is_general[at] = bool(drafts) and not drafts[0].is_narrow
    # Most rows of an attack have a value that says it all, and need no search for holes.
    unsettled = np.flatnonzero(~is_general | (chances > TUNING.settled_chance))
    if not len(unsettled):
        return found
    rows, standing = rows[unsettled], standing.take(unsettled)
    measures, holes = judge.measure(standing)
    chances, hole_first = judge.chance(measures), judge.favours_hole(measures)
    twins = bench.baseline.twins(bench.subjects.table, rows, standing.rows.values)
    for at, row in enumerate(rows.tolist()):
        finding, cause = Finding(chances.item(at)), causes.get(row)
        if row in twins:
            equals = None if twins[row] == NO_POSITION else twins[row]
            finding = Finding(1.0, equals=equals, remark=Remark.EQUALS_A_NORMAL_ROW)
        elif finding.chance <= judge.highest_chance:
            finding.drafts = _with_box(bench, found[row], row, standing, holes, at, hole_first[at])
            if not finding.drafts:  # it is far from the others, but no short rule can show that
                finding.chance = 1.0
        elif bench.anomalies and not cause:
            drafts = _with_box(bench, found[row], row, standing, holes, at, hole_first[at])
            finding.drafts = list(filter(_is_borne_out, drafts))
        if cause and _gives_way(bench, finding, cause, row):
            empty = [draft for draft in finding.drafts if not draft.matched]
            finding.cause, finding.drafts = cause, in_order(empty, after=[cause.draft])
        found[row] = finding
    return found


def _with_box(
    bench: Workbench,
    known: Finding,
    row: int,
    standing: Standing,
    holes: Holes,
    at: int,
    first: bool,
) -> list[ReasonDraft]:
    """The rules of one condition, and that of the row's hole. Failing those, a box by chance."""
    box, drafts = bench.boxes.in_hole(standing.rows, at, holes), list(known.drafts)
    if not (box or drafts):
        box = bench.boxes.by_chance(standing.rows, at, holes)
    if box:
        draft = bench.drafter.of_box(row, box)
        if draft.matched <= max(1, TUNING.most_matched * bench.baseline.rows.size):
            comes_first = first and not bench.subjects.new_parts[row]
            drafts.insert(0 if comes_first else len(drafts), draft)
    return in_order(drafts)


def _gives_way(bench: Workbench, finding: Finding, cause: Cause, row: int) -> bool:
    """Whether a precise rule of the summary says more than the rule found for the row."""
    if finding.chance > TUNING.strong_chance:
        return True
    own = finding.drafts[0]
    if own.is_narrow and windows_in([cause.draft.rule]):
        return True  # an address will not recur, and a pace will
    if len(own.columns) == 1 or _is_borne_out(own):
        return False
    # Several conditions that fit few anomalies, and miss what is rare in the cause, are luck.
    rarity = bench.subjects.rarity(cause.draft.columns, slice(row, row + 1))
    return cause.draft.columns[rarity.argmax()] not in own.columns


def _is_borne_out(draft: ReasonDraft) -> bool:
    return is_precise(draft.support().anomalies or 0, draft.matched)
