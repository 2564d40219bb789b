"""The features that a column offers, given what it was taken for."""

from dataclasses import dataclass, field, replace

import polars as pl

from sapwood.base.options import Options, as_names
from sapwood.features.clock import recurring_parts
from sapwood.features.feature import Feature, Numbering, Tie
from sapwood.rules.addresses import has_ports
from sapwood.schema.facts import Facts
from sapwood.schema.roles import Decision, Role

_FEW_CATEGORIES = 12  # a rule can list them, so it needs no word in them
_SHARES = ("digit_share", "vowel_share")


@dataclass
class Offer:
    """The features are in the order of their names, so the order of the columns has no say."""

    features: list[Feature] = field(default_factory=list)  # numbers and categories
    patterns: list[Feature] = field(default_factory=list)  # text, addresses and lists
    # Only the summary uses these two, since every row has a new date, and since the second
    # readings would let one column count twice in a row's oddness.
    dates: list[Feature] = field(default_factory=list)
    second_readings: list[Feature] = field(default_factory=list)

    def add(self, facts: Facts, decision: Decision, options: Options) -> None:
        """Add a column's features."""
        is_kept, is_told = (facts.name in as_names(options[key]) for key in ("keep", "categorical"))
        whole = Feature("column", (facts.name,), (facts.column,), tied_to=decision.tied_to)
        if decision.role == Role.LIST:
            self.patterns.append(replace(whole, op="contains"))
        elif decision.role == Role.TIME:
            self._add_times(whole, facts)
        elif decision.role == Role.ADDRESS:
            self._add_addresses(whole, facts)
        elif decision.numbering:
            self._add_codes(whole, decision)
        elif decision.role == Role.NUMBER:
            self._add_amounts(whole, facts, decision)
        elif decision.role == Role.TEXT:
            self.features += [replace(whole, categorical=True)] if is_kept else []
            self._add_words(whole)
            self._add_shapes(whole, "length", *_SHARES)
        else:
            self.features.append(replace(whole, categorical=True))
            if facts.column.kind == "text" and not is_told:
                self._add_parts_of_categories(whole, facts)

    def _add_times(self, whole: Feature, facts: Facts) -> None:
        self.features += recurring_parts(replace(whole, tied_to=None), facts.values)
        if facts.values.dtype != pl.Time:
            (self.dates if whole.tied_to else self.features).append(whole)

    def _add_addresses(self, whole: Feature, facts: Facts) -> None:
        source = replace(facts.column.source, ports=has_ports(facts.values))
        networks = replace(whole, columns=(replace(facts.column, source=source),), op="in network")
        self.features.append(replace(whole, categorical=True))
        self.patterns.append(networks)
        # Every site has private addresses and public ones, so that test is tied to none.
        self.second_readings.append(replace(networks, private=True, tied_to=None))

    def _add_codes(self, whole: Feature, decision: Decision) -> None:
        """Numbers that name something can be both listed and bounded, whichever they are first."""
        listed = replace(whole, categorical=True)
        bounded = replace(whole, numbering=decision.numbering)
        if decision.role == Role.CATEGORY:
            first, second = listed, bounded
        elif decision.numbering == Numbering.CODE:
            # It is an amount. A list of sizes knows one tool, and the next will have others.
            first, second = whole, replace(listed, tied_to=Tie.VALUES)
        else:
            first, second = bounded, listed
        self.features.append(first)
        self.second_readings.append(second)

    def _add_amounts(self, whole: Feature, facts: Facts, decision: Decision) -> None:
        if codes := decision.sentinels:
            # To a bound, a code is a missing value. Only the category can name it.
            (column,) = whole.columns
            self.second_readings.append(replace(whole, categorical=True, sentinels=codes))
            coded = replace(column, missing=(*column.missing, *codes))
            only_gaps = () if facts.values.has_nulls() else codes
            whole = replace(whole, columns=(coded,), sentinels=only_gaps, tests_presence=False)
        (self.dates if decision.tied_to == Tie.GROWTH else self.features).append(whole)

    def _add_parts_of_categories(self, whole: Feature, facts: Facts) -> None:
        has_words, is_open = len(facts.counts) > _FEW_CATEGORIES, facts.content == "open categories"
        if has_words and facts.are_codes:
            return
        if has_words:
            self._add_words(whole)
        if is_open:
            # A share tells a made-up name from a real one. Of a path it only averages the words.
            self._add_shapes(whole, "length", *(_SHARES if facts.are_names else ()))

    def _add_words(self, whole: Feature) -> None:
        self.patterns += [replace(whole, op=op) for op in ("contains", "starts with", "ends with")]
        self.patterns.append(replace(whole, op="contains", phrases=True))

    def _add_shapes(self, whole: Feature, *terms: str) -> None:
        tie = None if whole.tied_to == Tie.SOURCES else whole.tied_to
        self.features += [replace(whole, term=term, tied_to=tie) for term in terms]
