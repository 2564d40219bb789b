"""Whole rules as SQL: for the user's own tables, and for the engines that count them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.export.cautions import refuse_faults, warn
from sapwood.export.dialects import any_of, dialect_named
from sapwood.export.sql_conditions import SqlWriter
from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule

Conditions = Sequence[Condition]

RESPELLED = NoteKind(
    Severity.WARNING,
    "The file writes {columns} in a form that SQL engines do not read as they load it. "
    "The SQL needs plain numbers, ISO times and real lists.",
)
SEVERAL_OFFSETS = NoteKind(
    Severity.WARNING,
    "Times in {columns} have several offsets, and the rules read each as it is written. "
    "Load them as text: an instant has lost its offset, and stops the query.",
)


def rule_sql(conditions: Conditions, dialect: str, *, as_loaded: bool = False) -> str:
    """For a flat and typed table or, `as_loaded`, for the input as the engine itself loads it."""
    return any_sql([conditions], dialect, as_loaded=as_loaded)


def any_sql(rules: Sequence[Conditions], dialect: str, *, as_loaded: bool = False) -> str:
    return _any(rules, SqlWriter(dialect_named(dialect), as_loaded))


def first_rule_sql(rules: Sequence[Conditions], dialect: str, *, as_loaded: bool = False) -> str:
    """The number of the first rule that matches, from 1, or NULL."""
    return _first(rules, SqlWriter(dialect_named(dialect), as_loaded))


def rules_sql(rules: Sequence[PlainRule], dialect: str, table: str | None = None) -> str:
    """The export: an expression or, with a table, a query that says which rule fired."""
    writer = SqlWriter(dialect_named(dialect), as_loaded=True, in_any_session=True)
    conditions = _with_namesakes([rule.conditions for rule in rules])
    refuse_faults(conditions, dialect, lambda condition: writer.all_of([condition]))
    warn(_cautions(conditions, dialect))
    if table is None:
        return _any(conditions, writer)
    name = ".".join(map(writer.dialect.name, table.split(".")))
    return f"SELECT *,\n  {_first(conditions, writer)} AS rule\nFROM {name}"


def _any(rules: Sequence[Conditions], writer: SqlWriter) -> str:
    tests = list(map(writer.all_of, rules))
    if len(tests) <= 1:
        return f"COALESCE({tests[0]}, FALSE)" if tests else "(1 = 0)"
    return "COALESCE(\n  " + any_of([f"({test})" for test in tests], "\n  OR ") + ",\n  FALSE)"


def _first(rules: Sequence[Conditions], writer: SqlWriter) -> str:
    cases = [f"\n    WHEN {writer.all_of(rule)} THEN {n}" for n, rule in enumerate(rules, 1)]
    return f"CASE{''.join(cases)}\n  END" if cases else "CAST(NULL AS INTEGER)"


def _with_namesakes(rules: Sequence[Conditions]) -> list[Conditions]:
    """Rules written by hand have no sources, but may themselves test both `x` and `X`."""
    names = {name for rule in rules for condition in rule for name in condition.columns}
    lowered = [name.lower() for name in names]
    if len(set(lowered)) == len(names):
        return list(rules)

    def marked(condition: Condition) -> Condition:
        sources = tuple(
            replace(source, namesake=source.namesake or lowered.count(name.lower()) > 1)
            for name, source in zip(condition.columns, condition.sources, strict=True)
        )
        return replace(condition, sources=sources)

    return [list(map(marked, rule)) for rule in rules]


def _cautions(rules: Sequence[Conditions], dialect: str) -> Iterator[Note]:
    sources = {
        name: source
        for rule in rules
        for condition in rule
        for name, source in zip(condition.columns, condition.sources, strict=True)
    }
    if names := [name for name, source in sources.items() if source.respelled]:
        yield RESPELLED(*names)
    names = [name for name, source in sources.items() if len(source.offsets) > 1]
    if names and dialect != "sqlite":
        yield SEVERAL_OFFSETS(*names)
