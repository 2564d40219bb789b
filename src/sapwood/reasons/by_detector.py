"""Finds reasons by asking the detector. One search gives the columns of all three parts.

Its gains are the importance, the rule has one condition on each column, and the counterfactual
takes those columns from the nearest normal row that clears the flag.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import chunks, stage
from sapwood.base.table import Table
from sapwood.detect.cells import OddCell
from sapwood.detect.probing import Detector
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.donors import NO_DONOR, Donors
from sapwood.reasons.drafts import ReasonDraft, in_order
from sapwood.reasons.evidence import Remark
from sapwood.reasons.finding import Finding, Workbench
from sapwood.reasons.influence import changes_to, shares_of
from sapwood.reasons.picked import PickedExtremes
from sapwood.reasons.probe import NO_COLUMN, Prober, Swaps, blame, marked, names_of
from sapwood.reasons.reason import Effects
from sapwood.reasons.standing import Standing
from sapwood.reasons.tuning import TUNING
from sapwood.reasons.words import RarePart

_BATCH_ROWS = 512


class DetectorSearch:
    def __init__(self, detector: Detector, baseline: Baseline, flagged_share: float) -> None:
        self._prober, self._donors = Prober(detector, baseline), Donors(baseline, detector.columns)
        self._picked = None
        if detector.picks_extremes and flagged_share:
            self._picked = PickedExtremes(baseline, flagged_share)
        # The features and the patterns that a rule on each of the detector's columns may use.
        self._features: list[list[int]] = [[] for _ in range(len(detector.columns) + 1)]
        places, self._of_patterns = np.split(
            baseline.places(detector.columns), [len(baseline.encodings)]
        )
        for feature, place in enumerate(places.tolist()):
            self._features[place].append(feature)

    def findings(
        self, bench: Workbench, positions: Ints, shown: Table | None, cells: Mapping[int, OddCell]
    ) -> dict[int, Finding]:
        """For the rows that the detector flags, where some column moves its score.

        New rows are `shown` in the types in which it takes them. Others are known to be flagged.
        Some rows' `cells` contradict another, and the reason then names those two.
        """
        subjects, prober = bench.subjects, self._prober
        oddness, least = prober.oddness, -np.inf
        if shown and prober.for_new_rows:
            oddness = prober.for_new_rows(prober.donor_positions, shown, prober.columns)
            least = prober.limit
        swaps = Swaps(prober, subjects.table, positions, oddness)
        scores, rarity = swaps.unchanged(np.arange(len(positions))), subjects.rarity(prober.columns)
        asked, chances = np.flatnonzero(scores > least), prober.chance(scores).tolist()
        blamed, found = np.full((len(scores), bench.baseline.most_sides), NO_COLUMN), {}
        batches = chunks(len(asked), _BATCH_ROWS)
        with stage("Asking the detector", len(batches)) as advance:
            for rows in map(asked.__getitem__, batches):
                columns, gains = blame(swaps, rows, scores[rows], rarity[rows], blamed.shape[1])
                changed = np.where(self._donors.movable[columns], columns, NO_COLUMN)
                for at in np.flatnonzero(np.isin(rows, list(cells))).tolist():
                    _blame_pair(
                        cells[rows[at]], prober.columns, columns[at], changed[at], gains[at]
                    )
                givers = _nearest_clearing(
                    swaps, self._donors, subjects.values[rows], rows, changed
                )
                for at in np.flatnonzero(gains[:, 0] > 0).tolist():
                    row, weights = int(rows[at]), gains[at].tolist()
                    named = dict(zip(names_of(columns[at], prober.columns), weights, strict=False))
                    moved = names_of(changed[at], prober.columns)
                    changes = changes_to(subjects, row, moved, givers[at])
                    effects = Effects(shares_of(named), changes, by_detector=True)
                    found[row] = Finding(chances[row], effects=effects)
                blamed[rows] = columns
                advance()
        self._add_rules(bench, found, blamed)
        return found

    def _add_rules(self, bench: Workbench, found: dict[int, Finding], blamed: Ints) -> None:
        baseline, rows = bench.baseline, np.array(list(found), dtype=np.int64)
        is_wanted = (blamed[:, :, None] == self._of_patterns) & (self._of_patterns != NO_COLUMN)
        _, parts = bench.subjects.parts(is_wanted.any(axis=1))
        for batch in map(rows.__getitem__, baseline.batches(len(rows))):
            standing = bench.subjects.standing(batch)
            least = self._picked.chance(standing) if self._picked else np.zeros(len(batch))
            for at, row in enumerate(batch.tolist()):
                finding, columns = found[row], blamed[row][blamed[row] != NO_COLUMN].tolist()
                finding.chance = max(finding.chance, least.item(at))
                if least[at] > TUNING.strong_chance:
                    finding.remark = Remark.ONLY_AN_EXTREME
                elif drafts := self._conditions(bench, standing, at, row, columns, parts[row]):
                    draft = bench.drafter.joined(drafts)
                    finding.drafts = in_order(bench.single_conditions(standing, at, row), [draft])
                    finding.chance = max(finding.chance, draft.matched / baseline.rows.size)
                else:  # no rule can name the columns, as one of objects
                    finding.chance = 1.0

    def _conditions(
        self,
        bench: Workbench,
        standing: Standing,
        at: int,
        row: int,
        columns: Sequence[int],
        parts: dict[int, RarePart],
    ) -> list[ReasonDraft]:
        """One for each column: rules on the rarest parts of some cells, and one on all the rest."""
        rarest = {self._of_patterns[search]: part for search, part in reversed(parts.items())}
        drafts, in_box = [], []
        for place in columns:
            features, part = self._features[place], rarest.get(place)
            # A part of the cell is named unless the whole cell, or its shape, is rarer.
            if part and part.matched <= bench.counts.within(
                bench.boxes.on_columns(standing, at, [features])
            ):
                drafts.append(bench.drafter.of_part(part))
            else:
                in_box.append(features)
        if box := bench.boxes.on_columns(standing, at, in_box, taken=len(drafts)):
            drafts.append(bench.drafter.of_box(row, box))
        return drafts


def _blame_pair(
    cell: OddCell, names: Sequence[str], columns: Ints, changed: Ints, gains: Floats
) -> None:
    """Put the cell's column and its predictor in place of one row's blamed columns.

    Other values in either would clear the flag, so a search would stop at one of them.
    """
    assert cell.given
    pair = [names.index(feature.names[0]) for feature in (cell.feature, cell.given)][: len(columns)]
    columns[:], changed[:], gains[:] = NO_COLUMN, NO_COLUMN, 0
    columns[: len(pair)], changed[0], gains[: len(pair)] = pair, pair[0], 1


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
