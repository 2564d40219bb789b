"""Whole rules as SQL: for the user's own tables, and for the engines that count them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import option
from sapwood.export.cautions import Export, Numbered, caution_lines, refuse_faults
from sapwood.export.correlations import event_conditions
from sapwood.export.dialects import DIALECTS, any_of
from sapwood.export.sql_conditions import SqlWriter, column_name
from sapwood.export.sql_fields import refuse_namesake
from sapwood.export.sql_windows import on_table_sql
from sapwood.rules.condition import Condition, fields_read, windows_of

Conditions = Sequence[Condition]

RESPELLED = NoteTemplate(
    Severity.WARNING,
    "The file writes {columns} in a form that SQL engines do not read as they load it. "
    "The SQL needs plain numbers, ISO times and real lists.",
)
SEVERAL_OFFSETS = NoteTemplate(
    Severity.WARNING,
    "Times in {columns} have several offsets, and the rules read each as it is written. "
    "Load them as text: an instant has lost its offset, and stops the query.",
)


def rule_sql(conditions: Conditions, dialect: str, *, as_loaded: bool = False) -> str:
    """For a flat and typed table or, `as_loaded`, for the input as the engine itself loads it."""
    return any_sql([conditions], dialect, as_loaded=as_loaded)


def any_sql(rules: Sequence[Conditions], dialect: str, *, as_loaded: bool = False) -> str:
    return _any(rules, SqlWriter(DIALECTS[dialect], as_loaded))


def first_rule_sql(rules: Sequence[Conditions], dialect: str, *, as_loaded: bool = False) -> str:
    """The number of the first rule that matches, from 1, or NULL."""
    return _first(rules, SqlWriter(DIALECTS[dialect], as_loaded))


def export_sql(
    rules: Numbered, dialect: str, table: str | None, taken: Collection[str] = ()
) -> Export:
    """An expression or, with a table, a query that says which rule fired.

    `taken` has names of the table's columns that the result must not get.
    """
    names = {name for rule in rules.values() for name in rule.columns}
    refuse_faults(rules, dialect, lambda condition: sql_fault(condition, dialect, names))
    conditions = [rule.conditions for rule in rules.values()]
    alias = unused_names(["rule"], [*names, *taken])[0]
    comments = "".join(f"\n/* {line} */" for line in caution_lines(rules))
    text = _exported(conditions, dialect, table, alias) + comments
    return Export(text, list(_cautions(conditions, dialect)))


def unused_names(names: list[str], taken: Collection[str]) -> list[str]:
    """The names, with `sapwood_` before them for as long as a column has one in any case."""
    folded = set(map(str.casefold, taken))
    while not folded.isdisjoint(names):
        names = [f"sapwood_{name}" for name in names]
    return names


def sql_fault(condition: Condition, dialect: str, names: Collection[str] = ()) -> str | None:
    """Why the dialect cannot express the condition on a table with these other columns."""
    writer = SqlWriter(DIALECTS[dialect], as_loaded=True)
    try:
        writer.all_of([condition, *event_conditions(condition)])
        for field in fields_read(condition):
            writer.value(field)
            if any(name != field.name and name.lower() == field.name.lower() for name in names):
                refuse_namesake(field.name, writer.dialect)
    except InputError as error:
        return str(error).removesuffix(".")
    return None


def _exported(rules: Sequence[Conditions], dialect: str, table: str | None, alias: str) -> str:
    writer = SqlWriter(DIALECTS[dialect], as_loaded=True, in_any_session=True)
    windows = list(dict.fromkeys(windows_of(*chain(*rules))))
    if table is None:
        if windows:
            raise InputError(
                f"{windows[0].name} looks at earlier rows, so its SQL is a whole query, and needs "
                f"a table's name, as in {option('table', 'events')}. For rules that judge each "
                f"row alone, search with {option('context', False)}."
            )
        return _any(rules, writer)
    name = ".".join(map(writer.dialect.name, table.split(".")))
    if not windows:
        return f"SELECT *,\n  {_first(rules, writer)} AS {alias}\nFROM {name}"
    # Numbered, since PostgreSQL keeps only the first 63 bytes of a name.
    columns = {window: f"{n}: {column_name(window)}" for n, window in enumerate(windows, 1)}
    first = _first(rules, replace(writer, renamed=columns))
    return on_table_sql(writer, name, columns, first, alias)


def _any(rules: Sequence[Conditions], writer: SqlWriter) -> str:
    tests = list(map(writer.all_of, rules))
    if len(tests) <= 1:
        return f"COALESCE({tests[0]}, FALSE)" if tests else "(1 = 0)"
    return "COALESCE(\n  " + any_of([f"({test})" for test in tests], "\n  OR ") + ",\n  FALSE)"


def _first(rules: Sequence[Conditions], writer: SqlWriter) -> str:
    cases = [f"\n    WHEN {writer.all_of(rule)} THEN {n}" for n, rule in enumerate(rules, 1)]
    return f"CASE{''.join(cases)}\n  END" if cases else "CAST(NULL AS INTEGER)"


def _cautions(rules: Sequence[Conditions], dialect: str) -> Iterator[Note]:
    fields = fields_read(*chain(*rules))
    sources = {field.name: field.column.source for field in fields}
    if names := [name for name, source in sources.items() if source.respelled]:
        yield RESPELLED(*names)
    as_written = (f for f in fields if not (f.column.zone or f.column.source.extract))
    names = [*dict.fromkeys(f.name for f in as_written if len(f.column.source.offsets) > 1)]
    if names and dialect != "sqlite":
        yield SEVERAL_OFFSETS(*names)
