"""SQL that selects exactly the rows that `expr.evaluate` does."""

from collections.abc import Sequence
from datetime import datetime

from sapwood.base.options import Code
from sapwood.base.table import TICKS_PER_SECOND, Kind, number_codes
from sapwood.base.words import exact
from sapwood.export.dialects import Dialect, dialect_named
from sapwood.expr.condition import Condition, lower
from sapwood.expr.rule import PlainRule
from sapwood.expr.tree import (
    Arithmetic,
    Compare,
    Field,
    IsMissing,
    OneOf,
    Predicate,
    TimePart,
    Value,
    fields_in,
    unknown,
)

Conditions = Sequence[Condition]


def rule_sql(conditions: Conditions, dialect: str) -> str:
    return any_sql([conditions], dialect)


def any_sql(rules: Sequence[Conditions], dialect: str) -> str:
    spelling = dialect_named(dialect)
    tests = [_all_sql(conditions, spelling) for conditions in rules]
    if len(tests) <= 1:
        return f"COALESCE({tests[0]}, FALSE)" if tests else "(1 = 0)"
    return "COALESCE(\n  " + _any_of([f"({test})" for test in tests]) + ",\n  FALSE)"


def _any_of(tests: list[str]) -> str:
    """Long chains are halved, since engines limit how deep an expression can be."""
    if len(tests) <= 100:
        return "\n  OR ".join(tests)
    half = len(tests) // 2
    return f"({_any_of(tests[:half])})\n  OR ({_any_of(tests[half:])})"


def first_rule_sql(rules: Sequence[Conditions], dialect: str) -> str:
    """The number of the first rule that matches, from 1, or NULL."""
    spelling = dialect_named(dialect)
    cases = [f"\n    WHEN {_all_sql(rule, spelling)} THEN {n}" for n, rule in enumerate(rules, 1)]
    return f"CASE{''.join(cases)}\n  END" if cases else "CAST(NULL AS INTEGER)"


def rules_sql(rules: Sequence[PlainRule], dialect: str, table: str | None = None) -> str:
    """An expression or, with a table, a query that says which rule fired."""
    conditions = [rule.conditions for rule in rules]
    if table is None:
        return any_sql(conditions, dialect)
    name = ".".join(map(dialect_named(dialect).name, table.split(".")))
    return f"SELECT *,\n  {first_rule_sql(conditions, dialect)} AS rule\nFROM {name}"


def _all_sql(conditions: Conditions, dialect: Dialect) -> str:
    tests = [test for condition in conditions for test in _tests(lower(condition), dialect)]
    return " AND ".join(dict.fromkeys(tests))


def _tests(test: Predicate, dialect: Dialect) -> list[str]:
    """Tests that must all be true. NULL counts as false, so none is ever negated as a whole."""
    value, gaps = _value(test.value, dialect), _gap_tests(test, dialect)
    match test:
        case IsMissing(_, False):
            return ["(" + " OR ".join([f"{value} IS NULL", *gaps]) + ")"]
        case IsMissing():
            sql = f"{value} IS NOT NULL"
        case OneOf(_, choices, negated):
            listed = ", ".join(_literal(choice, dialect) for choice in choices)
            sql = f"{value} {'NOT IN' if negated else 'IN'} ({listed})"
        case Compare(_, sign, limit):
            if isinstance(limit, datetime):
                value = dialect.instant(value, zoned=limit.tzinfo is not None)
            sql = f"{value} {sign} {_literal(limit, dialect)}"
        case _:
            raise unknown(test, "SQL")
    return [sql, *(f"NOT {gap}" for gap in gaps)]


def _value(node: Value, dialect: Dialect) -> str:
    match node:
        case Field(name):
            return dialect.name(name)
        case Arithmetic(sign, one, other):
            # As doubles, whole numbers neither overflow nor divide without their remainder.
            left, right = (dialect.as_double(_value(side, dialect)) for side in (one, other))
            return f"({left} / NULLIF({right}, 0))" if sign == "/" else f"({left} {sign} {right})"
        case TimePart(part, Field(name, column)):
            time = dialect.name(name)
            if column.kind in TICKS_PER_SECOND:
                return _epoch_part(part, time, TICKS_PER_SECOND[column.kind], dialect)
            local = dialect.local_time(time, column.zone) if column.zone else time
            return dialect.hour(local) if part == "hour" else dialect.weekday(local)
    raise unknown(node, "SQL")


def _epoch_part(part: str, time: str, ticks: int, dialect: Dialect) -> str:
    seconds = 3600 if part == "hour" else 86_400
    units = dialect.floor(f"{dialect.as_double(time)} / {seconds * ticks}")
    # The second % mends the sign for times before 1970, a Thursday.
    return f"((({units}) % 24 + 24) % 24)" if part == "hour" else f"((({units}) % 7 + 10) % 7 + 1)"


def _gap_tests(test: Predicate, dialect: Dialect) -> list[str]:
    """The ways, other than NULL, in which the tested value can be missing."""
    fields, value = fields_in(test.value), _value(test.value, dialect)
    gaps = [
        f"({dialect.name(field.name)} IN ({', '.join(literals)}))"
        for field in fields
        if (literals := _code_literals(field.column.missing, field.column.kind, dialect))
    ]
    kind = fields[0].column.kind
    if kind == "other":
        return [*gaps, f"(CAST({value} AS {dialect.text}) IN ('NaN', 'nan', '-nan'))"]
    match test:
        case Compare(sign="<" | "<=") | OneOf(negated=False):
            return gaps  # NaN fails these by itself
    is_nan = None if kind in ("text", "boolean", "time") else dialect.is_nan(value)
    return [*gaps, is_nan] if is_nan else gaps


def _code_literals(codes: Sequence[Code], kind: Kind, dialect: Dialect) -> list[str]:
    if kind == "text":
        return [dialect.string(exact(code)) for code in codes]
    if kind in ("boolean", "time"):
        return []
    return [dialect.number(number) for number in number_codes(codes)]


def _literal(value: object, dialect: Dialect) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return dialect.number(value)
    return dialect.timestamp(value) if isinstance(value, datetime) else dialect.string(str(value))
