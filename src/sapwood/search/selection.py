"""Selection by novelty: from many rules, the few that each add anomalies not yet covered."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.options import Options
from sapwood.engines.population import Sample
from sapwood.kernels.jit import to_bits
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.measures import f_score
from sapwood.rules.rule import PlainRule


def select_by_novelty(
    rules: Sequence[PlainRule], sample: Sample, options: Options
) -> list[PlainRule]:
    rules = [
        r
        for r in rules
        if sum(len(tested_columns(c)) for c in r.conditions) <= options["max_conditions"]
    ]
    if not rules:
        return []
    matches = np.array([to_bits(all_hold(rule.conditions, sample.table)) for rule in rules])
    sides = [(to_bits(rows), sample.weights[rows].mean()) for rows in (sample.flags, ~sample.flags)]
    chosen: list[PlainRule] = []
    hits = alarms = score = 0.0
    while len(chosen) < options["max_rules"]:
        new_hits, new_alarms = (
            np.bitwise_count(matches & rows).sum(axis=1) * weight for rows, weight in sides
        )
        scores = np.array(
            [
                f_score(hits + h, alarms + a, sample.anomalies, options["beta"])
                for h, a in zip(new_hits, new_alarms, strict=True)
            ]
        )
        # Precise rules go first, since a loose one would leave the others nothing to add.
        margins = np.where(scores > score, new_hits - new_alarms / options["beta"] ** 2, 0)
        best = int(np.argmax(margins if margins.max() > 0 else scores))
        if scores[best] <= score:
            break
        chosen.append(rules[best])
        hits, alarms, score = hits + new_hits[best], alarms + new_alarms[best], scores[best]
        matches &= ~matches[best]
    return chosen
