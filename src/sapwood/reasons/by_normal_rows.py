"""Finds reasons where no detector can be asked: the simplest rules that no normal row matches.

In order: one condition; a hole too large to be chance; a precise rule of the summary; and a box
grown side by side, which stands only if the row is strong or other anomalies bear it out.
"""

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.reasons.causes import Cause, Causes
from sapwood.reasons.drafts import Doubt, ReasonDraft, in_order
from sapwood.reasons.finding import Finding, Workbench
from sapwood.reasons.holes import Holes
from sapwood.reasons.reason import is_precise
from sapwood.reasons.reference import PlacedRows
from sapwood.reasons.standing import single_measures
from sapwood.reasons.tuning import TUNING
from sapwood.rules.rule import windows_in


def by_normal_rows(bench: Workbench, rows: Ints, causes: Causes | None) -> dict[int, Finding]:
    baseline = bench.baseline
    found: dict[int, Finding] = {}
    batches = [rows[part] for part in baseline.batches(len(rows))]
    search = _Search(bench, causes, rows)
    for findings in baseline.run.map("Explaining rows", search.findings, batches):
        found |= findings
    return found


class _Search:
    def __init__(self, bench: Workbench, causes: Causes | None, rows: Ints) -> None:
        self._bench, self._judge = bench, bench.baseline.judge
        self._causes = causes.of_rows(bench.subjects.table, rows) if causes else {}

    def findings(self, rows: Ints) -> dict[int, Finding]:
        bench, standing = self._bench, self._bench.subjects.standing(rows)
        chances, found, unsettled = self._judge.chance(single_measures(standing)).tolist(), {}, []
        for at, row in enumerate(rows.tolist()):
            drafts = list(bench.single_conditions(standing, at, row))
            found[row] = Finding(chances[at], drafts)
            # Most rows of an attack have a value that says it all, and need no search for holes.
            is_general = any(draft.doubt == Doubt.GENERAL for draft in drafts)
            if not (is_general and chances[at] <= TUNING.settled_chance):
                unsettled.append(at)
        if unsettled:
            rows, standing = rows[unsettled], standing.take(np.array(unsettled))
            measures, holes = self._judge.measure(standing)
            twins = bench.baseline.twins(bench.subjects.table, rows, standing.rows.values)
            chances = self._judge.chance(measures).tolist()
            hole_first = self._judge.favours_hole(measures).tolist()
            for at, row in enumerate(rows.tolist()):
                found[row].chance, found[row].twin = chances[at], twins.get(row)
                self._search_on(found[row], row, standing.rows, holes, at, first=hole_first[at])
        for finding in found.values():
            finding.drafts = in_order(finding.drafts)
        return found

    def _search_on(
        self, finding: Finding, row: int, rows: PlacedRows, holes: Holes, at: int, *, first: bool
    ) -> None:
        bench, cause, drafts = self._bench, self._causes.get(row), finding.drafts
        if finding.twin is not None:
            finding.chance, drafts[:] = 1.0, []
        if cause and finding.chance > TUNING.strong_chance:
            finding.cause, drafts[:] = cause, [cause.draft]
            return
        stands_out = finding.chance <= self._judge.highest_chance
        if finding.twin is not None or not (stands_out or bench.anomalies):
            drafts.clear()
            return
        box = bench.boxes.in_hole(rows, at, holes)
        if not (box or drafts):
            box = bench.boxes.by_chance(rows, at, holes)
        if box:
            parts = len(bench.subjects.new_parts[row])
            drafts.insert(parts if first else len(drafts), bench.drafter.of_box(row, box))
        most = max(1, TUNING.most_matched * bench.baseline.rows.size)
        drafts[:] = in_order([draft for draft in drafts if draft.matched <= most])
        if not stands_out:
            drafts[:] = filter(_is_borne_out, drafts)
        if cause and (not drafts or self._gives_way(drafts[0], cause, row)):
            finding.cause = cause
            drafts.insert(0, cause.draft)
        if stands_out and not (drafts and drafts[0].matched <= most):
            finding.chance = 1.0  # it is far from the others, but no short rule can show that

    def _gives_way(self, own: ReasonDraft, cause: Cause, row: int) -> bool:
        """Whether a precise rule of the summary says more than the rule found for a strong row."""
        if own.doubt and windows_in([cause.draft.rule]):
            return True  # an address or a lucky box will not recur, and a pace will
        if len(own.columns) == 1 or _is_borne_out(own):
            return False
        # Several conditions that fit few anomalies, and miss what is rare in the cause, are luck.
        rarity = self._bench.subjects.rarity(cause.draft.columns, slice(row, row + 1))
        return cause.draft.columns[rarity.argmax()] not in own.columns


def _is_borne_out(draft: ReasonDraft) -> bool:
    return is_precise(draft.support().anomalies or 0, draft.matched)
