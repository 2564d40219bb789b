"""Everything found in one study. Each part is worked out when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property

from sapwood.base.words import exact
from sapwood.prepare.anomalies import Anomalies
from sapwood.prepare.study import Study
from sapwood.reasons.row_reasons import RowReasons
from sapwood.rules.evaluate import first_rules
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.summarizing import summarize_study


class Summary:
    """The reasons consult it. A cycle through the findings would keep a large table alive."""

    def __init__(self, study: Study) -> None:
        self._study = study

    @cached_property
    def found(self) -> tuple[PlainRuleSet, Tally]:
        return summarize_study(self._study)

    def rules(self) -> Sequence[PlainRule]:
        return self.found[0].rules


class Findings:
    def __init__(self, study: Study) -> None:
        self.study, self.anomalies = study, Anomalies(study)
        self._summary = Summary(study)
        self.reasons = RowReasons(study, self.anomalies, self._summary.rules)

    @property
    def summary(self) -> tuple[PlainRuleSet, Tally]:
        return self._summary.found

    @property
    def rules(self) -> Sequence[PlainRule]:
        return self.summary[0].rules

    @cached_property
    def first_rules(self) -> list[int | None]:
        """For each anomaly, the number of the first rule that it matches."""
        return [n or None for n in first_rules(self.rules, self.anomalies.rows.table).tolist()]

    @cached_property
    def checks(self) -> list[dict[str, int]] | None:
        """For each rule, its rows counted by the check column's value, commonest first."""
        if (column := self.study.options["check"]) is None:
            return None
        named = [
            [("(missing)" if value is None else exact(value), n) for value, n in counts.items()]
            for counts in (
                self.study.population.breakdown(self.rules, column) if self.rules else []
            )
        ]
        return [dict(sorted(counts, key=lambda item: (-item[1], item[0]))) for counts in named]
