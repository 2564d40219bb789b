"""The ways in which an export to a SIEM may select other rows than its rules do."""

from collections.abc import Collection, Iterator

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import listing
from sapwood.export.backends import sigma_doubt
from sapwood.export.cautions import Numbered, each_condition
from sapwood.export.correlations import counts_of_others, event_conditions, is_chain, siem_fields
from sapwood.export.siem_names import is_bare_in_esql, is_bare_in_kusto, siem_name
from sapwood.rules.condition import windows_of
from sapwood.rules.rule import export_facts_of
from sapwood.rules.tests import Membership

MAY_CHANGE = NoteTemplate(
    Severity.WARNING,
    "Rule {number} ({condition}) may select other rows once converted: {cause}. "
    "To find only rules that keep their meaning, search with {--target}.",
)
IGNORES_CASE = NoteTemplate(
    Severity.WARNING,
    "Rule {number} ({condition}) may select other rows: this export ignores case, "
    "and {columns} has values that differ only by case.",
)
SEVERAL_SPELLINGS = NoteTemplate(
    Severity.WARNING,
    "Rule {number}: {columns} spells one text in several ways, such as {spellings}. The export "
    "lists them, but an engine that minds case, as on a keyword field, will miss any new one.",
)
UNQUOTED_NAMES = NoteTemplate(
    Severity.WARNING,
    "Rule {numbers}: pySigma's Kusto backend, and perhaps others, would not quote {columns} "
    "rightly. Map such names with a pipeline, or export to kusto, esql or splunk directly.",
)
OWN_FIELDS = NoteTemplate(
    Severity.WARNING,
    "Sapwood took {columns} out of the text of another column, and a SIEM has its own names for "
    "such fields. Map them in a pySigma pipeline file, which the queries take as {--pipeline}.",
)
NAME_THE_RULE = NoteTemplate(
    Severity.WARNING,
    "The filter applies to no rule until {placeholder} is replaced by the id of the Sigma rule "
    "that raised these alerts.",
)
SPLUNK_RENAMES = NoteTemplate(
    Severity.WARNING,
    "Splunk has its own field {columns}, and puts extracted_ before an event's field of that "
    "name, as the query does. If your events name it otherwise, map it with {--pipeline}.",
)
SPLUNK_OWN = NoteTemplate(
    Severity.WARNING, "The query tests Splunk's own field {columns}, which is none of an event's."
)
NO_KEY = NoteTemplate(
    Severity.WARNING,
    "Rule {number} counts all events together, so its group-by is empty. Sigma requires that "
    "key, and a backend may also require a field in it.",
)
CHAINED = NoteTemplate(
    Severity.WARNING,
    "Rule {number} is a chain of correlations, which pySigma's Splunk and ES|QL backends do not "
    "convert rightly. For those, export to splunk or esql directly.",
)
LOOSER = NoteTemplate(
    Severity.WARNING,
    "Rule {number} may alert more often in Sigma, which takes {term} to stay high for a whole span "
    "after it was. SQL is exact, and so are splunk and esql after a search for them.",
)
MAY_SLIDE = NoteTemplate(
    Severity.WARNING,
    "Rule {number} counts in fixed buckets, which Sigma cannot ask for. A backend with sliding "
    "windows will select other rows. For such a backend, search with {--target}.",
)
IN_BUCKETS = NoteTemplate(
    Severity.WARNING,
    "Rule {number} counts in a sliding window, but {title} counts in fixed buckets, and misses a "
    "burst that two of them share. To search and count with buckets, use {--target}.",
)
MISSED_BY_BUCKETS = NoteTemplate(
    Severity.WARNING,
    "Rule {number} counts in a sliding window, but {title} counts in fixed buckets, which would "
    "miss {missed:,} of the {episodes:#incident} that the rule caught, and select other rows. "
    "To search and count with buckets, use {--target}.",
)


def sigma_notes(rules: Numbered) -> Iterator[Note]:
    """For Sigma rules, whose backend is not known."""
    for number, condition in each_condition(rules):
        if cause := sigma_doubt(condition):
            yield MAY_CHANGE(number=number, condition=str(condition), cause=cause, target="sigma")
    for number, rule in rules.items():
        windows = windows_of(*rule.conditions)
        if is_chain(rule):
            yield CHAINED(number=number)
            yield from (LOOSER(number=number, term=w.name) for w in counts_of_others(rule))
        if any(window.per is None for window in windows):
            yield NO_KEY(number=number)
        if any(window.fixed for window in windows):
            yield MAY_SLIDE(number=number, target="sigma")
        for column, spellings in export_facts_of(rule).spellings.items():
            if several := next((found for found in spellings.values() if found[1:]), None):
                yield SEVERAL_SPELLINGS(
                    column, number=number, spellings=listing(map(repr, several[:2]))
                )
    yield from case_notes(rules)
    yield from _name_notes(rules)
    yield from field_notes(rules)


def case_notes(rules: Numbered) -> Iterator[Note]:
    """For an export whose equality ignores case."""
    for number, whole in each_condition(rules):
        for condition in event_conditions(whole):
            is_exact = condition.op in Membership.ops or condition.kind == "list"
            cased = set(condition.columns) & set(export_facts_of(rules[number]).cased)
            if is_exact and condition.term == "column" and cased:
                yield IGNORES_CASE(*cased, number=number, condition=str(condition))


def field_notes(rules: Numbered, unmapped: Collection[str] | None = None) -> Iterator[Note]:
    """`unmapped` holds the names that a pipeline left as they were."""
    fields = (field for _, condition in each_condition(rules) for field in siem_fields(condition))
    names = dict.fromkeys(siem_name(field) for field in fields if field.column.source.extract)
    if left := [name for name in names if unmapped is None or name in unmapped]:
        yield OWN_FIELDS(*left)


def bucket_notes(rules: Numbered, target: str, title: str) -> Iterator[Note]:
    """For an export that counts in fixed buckets."""
    for number, rule in rules.items():
        if all(window.fixed for window in windows_of(*rule.conditions)):
            continue
        facts = export_facts_of(rule)
        about = {"number": number, "title": title, "target": target}
        if facts.episodes:
            yield MISSED_BY_BUCKETS(
                missed=facts.missed_by_buckets, episodes=facts.episodes, **about
            )
        else:
            yield IN_BUCKETS(**about)


def _name_notes(rules: Numbered) -> Iterator[Note]:
    """One note for all the rules, since a log's names are mostly alike."""
    awkward = [
        (str(number), name)
        for number, condition in each_condition(rules)
        for name in map(siem_name, siem_fields(condition))
        if not (is_bare_in_kusto(name) and is_bare_in_esql(name))
    ]
    if awkward:
        numbers, names = map(dict.fromkeys, zip(*awkward, strict=True))
        yield UNQUOTED_NAMES(*names, numbers=", rule ".join(numbers))
