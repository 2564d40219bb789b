"""Everything found in one study. Reasons and incidents are worked out when first asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from sapwood.base.words import exact
from sapwood.engines.population import Population
from sapwood.incidents.finding import Incidents, find_incidents
from sapwood.prepare.anomalies import Anomalies
from sapwood.prepare.study import Study
from sapwood.reasons.row_reasons import RowReasons
from sapwood.rules.evaluate import first_rules
from sapwood.rules.measures import AlertCounts, Tally
from sapwood.rules.rule import PlainRule, windows_in
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.alerting import fitted_alerts
from sapwood.summary.steering import AMONG
from sapwood.summary.summarizing import summarize_study

_MOST_KINDS = 1_000
_SEEKING = ("contains", "starts with", "ends with")


def summary_of(study: Study) -> tuple[PlainRuleSet, Tally]:
    """Rules would only fence in the tails of noise, so none is searched for there."""
    if study.only_noise:
        return PlainRuleSet((), study.origin, study.notes), study.population.tally([])
    return summarize_study(study)


class Findings:
    def __init__(self, study: Study) -> None:
        self.summary = summary_of(study)
        self.rules: Sequence[PlainRule] = self.summary[0].rules
        self.study = study.with_windows(windows_in(self.rules))
        self.anomalies = Anomalies(self.study)
        self.reasons = RowReasons(self.study, self.anomalies, partial(list, self.rules))

    @cached_property
    def incidents(self) -> Incidents:
        return find_incidents(self.study, self.rules)

    @cached_property
    def alerts(self) -> AlertCounts | None:
        return fitted_alerts(self.rules, self.study)

    @property
    def scope(self) -> str:
        """Say which rows were searched, if not all were."""
        return " ".join(str(note) for note in self.summary[0].notes if note.template == AMONG)

    @cached_property
    def first_rules(self) -> list[int | None]:
        """For each anomaly, the number of the first rule that it matches."""
        return [n or None for n in first_rules(self.rules, self.anomalies.rows.table).tolist()]

    @cached_property
    def checks(self) -> list[dict[str, int]] | None:
        """For each rule, its rows counted by the check column's value, commonest first."""
        if (column := self.study.options["check"]) is None:
            return None
        by_rule = self.study.population.breakdown(self.rules, column) if self.rules else []
        return list(map(_named, by_rule))

    @cached_property
    def words(self) -> list[dict[str, tuple[int, int]]]:
        """For each rule with a list of words, the normal rows and anomalies that each matches."""
        narrowed = [dict(_by_word(rule)) for rule in self.rules]
        every = [rule for by_word in narrowed for rule in by_word.values()]
        counts = iter(self.study.population.tally(every).matched.tolist() if every else ())
        return [{word: tuple(next(counts)) for word in by_word} for by_word in narrowed]

    @cached_property
    def recall_by_kind(self) -> dict[str, tuple[int, int]] | None:
        """For each of the check column's values: its anomalies that a rule matches, and all."""
        if (column := self.study.options["check"]) is None:
            return None

        def anomalies_of(rows: Population) -> dict[str, int]:
            return _named(rows.value_counts(column, _MOST_KINDS, anomalies=True))

        missed = anomalies_of(self.study.population.unmatched_by(self.rules))
        every = anomalies_of(self.study.population)
        return {kind: (count - missed.get(kind, 0), count) for kind, count in every.items()}


def _by_word(rule: PlainRule) -> Iterator[tuple[str, PlainRule]]:
    for listing in rule.conditions:
        if listing.op in _SEEKING and listing.kind == "text" and len(listing.value) > 1:
            others = [condition for condition in rule.conditions if condition != listing]
            for word in listing.value:
                yield word, PlainRule([*others, replace(listing, value=word)])


def _named(counts: dict[object, int]) -> dict[str, int]:
    named = [("(missing)" if value is None else exact(value), n) for value, n in counts.items()]
    return dict(sorted(named, key=lambda item: (-item[1], item[0])))
