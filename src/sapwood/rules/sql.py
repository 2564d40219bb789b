"""SQL that selects exactly the rows that `matching` does."""

from collections.abc import Sequence
from datetime import datetime

from sapwood.base.options import Code
from sapwood.base.words import exact
from sapwood.rules.condition import BOUNDS, LISTS, Condition
from sapwood.rules.dialects import Dialect, dialect_named
from sapwood.table.table import TICKS_PER_SECOND, Kind, number_codes
from sapwood.table.terms import PAIR_SIGNS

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


def query(rules: Sequence[Conditions], dialect: str, table: str) -> str:
    name = ".".join(map(dialect_named(dialect).name, table.split(".")))
    return f"SELECT *,\n  {first_rule_sql(rules, dialect)} AS rule\nFROM {name}"


def _all_sql(conditions: Conditions, dialect: Dialect) -> str:
    tests = [test for condition in conditions for test in _tests(condition, dialect)]
    return " AND ".join(dict.fromkeys(tests))


def _tests(condition: Condition, dialect: Dialect) -> list[str]:
    """Tests that must all be true. NULL counts as false, so none is ever negated as a whole."""
    term, gaps = _term(condition, dialect), _gap_tests(condition, dialect)
    if condition.op == "is missing":
        return ["(" + " OR ".join([f"{term} IS NULL", *gaps]) + ")"]
    if condition.op in LISTS:
        values = ", ".join(_literal(value, dialect) for value in condition.value)
        test = f"{term} {condition.op.upper()} ({values})"
    elif condition.op in BOUNDS:
        test = f"{term} {condition.op} {_literal(condition.value, dialect)}"
    else:
        test = f"{term} IS NOT NULL"
    return [test, *(f"NOT {gap}" for gap in gaps)]


def _term(condition: Condition, dialect: Dialect) -> str:
    names = [dialect.name(name) for name in condition.columns]
    if condition.term in PAIR_SIGNS:
        # As doubles, whole numbers neither overflow nor divide without their remainder.
        left, right = map(dialect.as_double, names)
        if condition.term == "ratio":
            return f"({left} / NULLIF({right}, 0))"
        return f"({left} {'-' if condition.term == 'difference' else '*'} {right})"
    name = names[0]
    if isinstance(condition.value, datetime):
        return dialect.instant(name, zoned=condition.value.tzinfo is not None)
    if condition.term == "column":
        return name
    if condition.kind in TICKS_PER_SECOND:
        return _epoch_part(condition, name, dialect)
    local = dialect.local_time(name, condition.zone) if condition.zone else name
    return dialect.hour(local) if condition.term == "hour" else dialect.weekday(local)


def _epoch_part(condition: Condition, name: str, dialect: Dialect) -> str:
    seconds = 3600 if condition.term == "hour" else 86_400
    units = dialect.floor(
        f"{dialect.as_double(name)} / {seconds * TICKS_PER_SECOND[condition.kind]}"
    )
    # The second % mends the sign for times before 1970, a Thursday.
    if condition.term == "hour":
        return f"((({units}) % 24 + 24) % 24)"
    return f"((({units}) % 7 + 10) % 7 + 1)"


def _gap_tests(condition: Condition, dialect: Dialect) -> list[str]:
    """The ways, other than NULL, in which the term can be missing."""
    gaps = [
        f"({dialect.name(name)} IN ({', '.join(literals)}))"
        for name, codes in zip(condition.columns, condition.missing, strict=True)
        if (literals := _code_literals(codes, condition.kind, dialect))
    ]
    term = _term(condition, dialect)
    if condition.kind == "other":
        return [*gaps, f"(CAST({term} AS {dialect.text}) IN ('NaN', 'nan', '-nan'))"]
    holds_floats = condition.kind not in ("text", "boolean", "time")
    if holds_floats and condition.op not in ("<", "<=", "in") and (test := dialect.is_nan(term)):
        gaps.append(test)
    return gaps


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
