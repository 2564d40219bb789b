"""What the three mended backends share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from sigma.collection import SigmaCollection
from sigma.conversion.base import TextQueryBackend
from sigma.correlations import SigmaCorrelationRule
from sigma.processing.pipeline import ProcessingPipeline
from sigma.types import SigmaString, SpecialChars

from sapwood.base.notes import Note
from sapwood.export.sigma_documents import Document
from sapwood.rules.tree import Field

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\t": "\\t", "\n": "\\n", "\r": "\\r"})


def string_literal(text: str) -> str:
    """As all three languages write one."""
    return f'"{text.translate(_ESCAPES)}"'


class MendedBackend(TextQueryBackend):
    """It goes before pySigma's own backend among the bases of a class."""

    # A count that is added to each event, so that other conditions can be tested beside it.
    count_on_each_event = ""
    count_functions: Mapping[str, str] = {}

    def __init__(self, pipeline: ProcessingPipeline | None) -> None:
        super().__init__(pipeline)
        self.has_pipeline = pipeline is not None
        self.table: str | None = None
        self.fields: Mapping[str, Field] = {}  # by their names before the pipeline
        self.written: set[str] = set()  # the names that the queries hold, after the pipeline
        self._is_filtered = False

    def query(self, documents: Sequence[Document], *, is_filtered: bool = False) -> str:
        """For the last document, which may refer to the others.

        `is_filtered` says that a count in it takes only some of its key's events.
        """
        self._is_filtered = is_filtered
        rules = SigmaCollection.from_dicts(list(documents))

        def unless_inner_count(rule: Any, *arguments: Any) -> Any:
            is_inner = (
                isinstance(rule, SigmaCorrelationRule) and str(rule.id) != documents[-1]["id"]
            )
            return None if is_inner else arguments[-1]

        converted = self.convert(rules, callback=unless_inner_count)
        # A pipeline's finalizer makes one text of the list of queries.
        text = converted if isinstance(converted, str) else "\n".join(map(str, converted))
        return text.replace("\n\n", "\n")  # a blank line is what separates two rules

    def commented(self, query: str, lines: Sequence[str]) -> str:
        """The comments go first, so that whatever is appended to the query is not in one."""
        return "".join(f"// {line}\n" for line in lines) + query

    def notes(self) -> list[Note]:
        """What there is to say of the queries that it has written."""
        return []

    @abstractmethod
    def quoted_name(self, name: str) -> str: ...

    def escape_and_quote_field(self, field_name: str) -> str:
        self.written.add(field_name)
        return self.quoted_name(field_name)

    def convert_condition_field_eq_val_cidr(self, cond: Any, state: Any) -> str:  # noqa: ARG002
        name = self.escape_and_quote_field(cond.field)  # pySigma leaves it bare
        return str(self.cidr_expression).format(field=name, value=cond.value.network)

    def convert_value_str(self, s: SigmaString, state: Any) -> str:  # noqa: ARG002
        """pySigma escapes * and ? even in a plain text, and leaves line ends as they are."""
        wildcards = {SpecialChars.WILDCARD_MULTI: "*", SpecialChars.WILDCARD_SINGLE: "?"}
        if s.contains_placeholder():
            raise ValueError(f"nothing fills the placeholder in {s}")
        literal = self.in_pattern if s.contains_special() else str
        return string_literal("".join(wildcards.get(p) or literal(str(p)) for p in s.s))  # type: ignore[arg-type]

    def in_pattern(self, text: str) -> str:
        """A text as it is written beside wildcards."""
        return text

    def convert_correlation_temporal_rule(self, rule: Any, *_: Any) -> list[str]:
        """The events at which all of a rule's parts hold. pySigma's chains do not parse."""
        parts = [reference.rule for reference in rule.referenced_rules]
        counts: list[Any] = [part for part in parts if isinstance(part, SigmaCorrelationRule)]
        searches = list(map(self.convert_correlation_search, counts))
        steps, tests = zip(*(self._count(c, n) for n, c in enumerate(counts, 1)), strict=True)
        others = [query for p in parts if p not in counts for query in p.get_conversion_result()]
        if self._is_filtered:
            values = [count.condition.fieldref for count in counts]
            start, kept = self.marking(list(zip(searches, values, strict=True)), others)
            return [start + "".join(steps) + self.keeping([*tests, *kept])]
        counted = list(dict.fromkeys(searches))
        if len(counted) == 1:
            return [counted[0] + "".join(steps) + self.keeping([*tests, *others])]
        either = f" {self.or_token} ".join(f"({search})" for search in counted)
        return [either + "".join(steps) + self.keeping([*tests, *counted, *others])]

    def marking(
        self, counted: Sequence[tuple[str, str | None]], others: Sequence[str]
    ) -> tuple[str, Sequence[str]]:
        """A search for all the events that matter, and the tests that tell those of `others`.

        Each count has a search, and perhaps a field. In the events of the first, `counted_1` gets
        that field's value, or 1; and so on.
        """
        raise NotImplementedError

    def keeping(self, tests: Sequence[str]) -> str:
        """The step that keeps the events which pass all the tests."""
        raise NotImplementedError

    def _count(self, rule: Any, number: int) -> tuple[str, str]:
        """The step that adds a count, and the test of it."""
        bound = rule.condition
        counted = self.escape_and_quote_field(bound.fieldref) if bound.fieldref else ""
        function = self.count_functions[rule.type.name.lower()].format(counted)
        if self._is_filtered:
            template = self.count_functions["value_count"] if counted else "count({})"
            function = template.format(f"counted_{number}")
        step = self.count_on_each_event.format(
            number=number,
            span=self.convert_timespan(rule.timespan),
            function=function,
            by=", ".join(
                [f"bucket_{number}", *map(self.escape_and_quote_field, rule.group_by or ())]
            ),
        )
        sign = (self.correlation_condition_mapping or {})[bound.op]
        return step, f"count_{number}{sign}{bound.count}"
