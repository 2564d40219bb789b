"""Anomalies that are named by a condition: one DuckDB expression on a row's own values."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import polars as pl

from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError, require_columns
from sapwood.base.table import Table
from sapwood.base.words import listing, option, printable
from sapwood.derive.fields.sandbox import sealed_connection, selected

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_LISTED_COLUMNS = 60
_A_DAY = timedelta(days=1)
_ALL_TIME = (date.min + _A_DAY, date.max - _A_DAY)
_NEEDS_YEAR = re.compile(
    r"^(?:iso)?(?:years?|dow|doy)$|week|^dayofyear$|^dayname$|^epoch|^julian$|%-?[aAuwUVWYyGjc]"
)
_NOT_OF_ONE_ROW = {
    "SUBQUERY": "a subquery",
    "WINDOW": "a window function",
    "STAR": "* or COLUMNS",
    "PARAMETER": "a parameter",
    "POSITIONAL_REFERENCE": "a column's number",
}
# Functions that give the same for the same arguments, but for these, which tell the time, read
# DuckDB's settings or plan a query.
_OF_THE_SESSION = "current|^(now|today|age|ago|getenv|getvariable|transaction_timestamp)$|serialize"
_ROW_FUNCTIONS = f"""
    SELECT function_name FROM duckdb_functions() WHERE function_type NOT IN ('table', 'pragma')
    GROUP BY ALL HAVING bool_and(
        function_type IN ('scalar', 'macro') AND stability IS DISTINCT FROM 'VOLATILE'
        AND NOT regexp_matches(function_name, '{_OF_THE_SESSION}')
        AND NOT regexp_matches(COALESCE(macro_definition, ''), '(?i)select|current|sleep')
    )"""


@dataclass(frozen=True)
class Flag:
    text: str  # as the user wrote it
    sql: str  # in DuckDB's dialect, with each column under its own name in quotes
    names: tuple[str, ...]  # the columns that it names
    known: tuple[str, ...]  # all those that it could have named
    calls: tuple[str, ...] = ()  # its functions, and the texts that they are given

    def holds(self, table: Table) -> Bools:
        """For each row. Where the expression is NULL, it does not hold."""
        import duckdb

        require_columns(self.names, table.cells)
        frame = pl.DataFrame({name: table.cells[name] for name in self.names})
        # As in a rule, a time that is written without a zone is on the column's own clock.
        zones = [zone for name in self.names if (zone := table.columns[name].zone)]
        try:
            with sealed_connection(*zones[:1]) as connection:
                sql = self._in_placeholder_years(table)
                found = selected(connection, frame, f"({sql}) AS flag").to_series()
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            kinds = listing(f"{name!r} holds {table.columns[name].kind}" for name in self.names)
            cause = re.sub(r"^.*?\w+ Error: ", "", str(error).splitlines()[0]).rstrip(".")
            raise _refusal(self.text, f"fails: {cause}. Here {kinds}", self.known) from error
        if found.dtype != pl.Boolean:
            raise _refusal(self.text, "must be true or false, as a comparison is", self.known)
        return found.fill_null(False).to_numpy()

    def _in_placeholder_years(self, table: Table) -> str:
        """A log with no year was given one. The user may write a day of it with its true year."""
        times = [name for name in self.names if table.columns[name].kind == "time"]
        lacking = [name for name in times if table.columns[name].source.lacks_year]
        calendar = table.columns[lacking[0]].source.calendar if lacking else None
        if not calendar:
            return self.sql
        needs_year = _refusal(
            self.text,
            f"needs the year of {lacking[0]!r}, which the log does not give. Say in which year it "
            f"begins, with {option('year')}",
            self.known,
        )
        if any(map(_NEEDS_YEAR.search, self.calls)) or len(lacking) < len(times):
            raise needs_year
        shifts = set()

        def placed(found: re.Match[str]) -> str:
            written = pl.Series([found[0]]).str.to_datetime("%F", strict=False)
            day, (first, last) = calendar.placed(written).dt.date()[0], calendar.span or _ALL_TIME
            if day is None or not first - _A_DAY <= day <= last + _A_DAY:
                raise needs_year  # it may lie before the log as well as after it
            shifts.add(day.year - written[0].year)
            return str(day)

        sql = re.sub(r"(?<=')[0-9]{4}-[0-9]{2}-[0-9]{2}", placed, self.sql)
        if len(shifts) > 1:
            raise needs_year
        return sql


def parse_flag(text: str, columns: Collection[str]) -> Flag:
    """Check the expression, and find which of the columns it names. Nothing is run."""
    known = tuple(columns)
    with sealed_connection() as connection:
        query = _syntax_tree(f"SELECT {text}", connection)
        if query["error"]:
            raise _refusal(text, f"is no DuckDB expression: {query['error_message']}", known)
        if (expression := _sole_expression(query, connection)) is None:
            raise _refusal(text, "must be one expression, such as would follow WHERE", known)
        for node in list(_nodes(expression)):
            _as_plain_call(node, connection)
        nodes = list(_nodes(expression))
        functions = {name for (name,) in connection.sql(_ROW_FUNCTIONS).fetchall()}
        for node in nodes:
            if node["class"] in _NOT_OF_ONE_ROW:
                raise _refusal(text, f"cannot use {_NOT_OF_ONE_ROW[node['class']]}", known)
            if node["class"] == "FUNCTION" and node["function_name"].lower() not in functions:
                cause = f"calls {node['function_name']}(), which is no function of one row's values"
                raise _refusal(text, cause, known)
        names = []
        for node in _column_references(nodes):
            node["column_names"] = [_column_named(".".join(node["column_names"]), text, known)]
            names += node["column_names"]
        ((sql,),) = connection.execute(
            "SELECT json_deserialize_sql(?)", [json.dumps(query)]
        ).fetchall()
    if not names:
        raise _refusal(text, "names no column", known)
    if len({name.lower() for name in names}) < len(set(names)):
        raise _refusal(text, "names two columns that differ only by case", known)
    return Flag(
        text, sql.removeprefix("SELECT "), tuple(dict.fromkeys(names)), known, _calls(nodes)
    )


def _calls(nodes: list[dict[str, Any]]) -> tuple[str, ...]:
    """The names of the functions, and those of the parts and formats that they are asked for."""
    functions = [node for node in nodes if node["class"] == "FUNCTION"]
    names = [node["function_name"].lower() for node in functions]
    of_times = [n for n, name in zip(functions, names, strict=True) if re.search("date|time", name)]
    constants = [node for call in of_times for node in _nodes(call) if node["class"] == "CONSTANT"]
    return (*names, *(str(node["literal"].get("text")) for node in constants))


def _syntax_tree(query: str, connection: "DuckDBPyConnection") -> Any:
    ((tree,),) = connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    return json.loads(tree)


def _sole_expression(query: Any, connection: "DuckDBPyConnection") -> Any:
    """What the query selects, if it is otherwise the same as `SELECT 1`."""
    bare = _syntax_tree("SELECT 1", connection)["statements"][0]["node"]
    node = query["statements"][0]["node"]
    is_bare = len(query["statements"]) == 1 and {**node, "select_list": bare["select_list"]} == bare
    if is_bare and len(node["select_list"]) == 1 and not node["select_list"][0]["alias"]:
        return node["select_list"][0]
    return None


def _as_plain_call(node: dict[str, Any], connection: "DuckDBPyConnection") -> None:
    """`s.lower()` is parsed as a function of the schema `s`. It becomes `lower(s)`."""
    if node["class"] == "FUNCTION" and node["schema"] not in ("", "main"):
        *column, function = node["qualified_name"]["path"]
        call = _syntax_tree("SELECT f(x)", connection)["statements"][0]["node"]["select_list"][0]
        (first,) = call["arguments"]
        first["expression"]["column_names"] = column
        node["arguments"].insert(0, first)
        node.update(schema="", catalog="", qualified_name={"path": [function]})


def _listed_by(node: dict[str, Any]) -> Any:
    """In `x = any(list)`, which is parsed as a subquery that unnests it: the list."""
    query = node["subquery"]["node"] if node.get("subquery_type") == "ANY" else {}
    selected = query.get("select_list", [{}])[0]
    is_implied = selected.get("function_name") == "unnest" and not selected["query_location_length"]
    return selected["arguments"] if is_implied else None


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict) and (listed := _listed_by(tree)):
        tree = [tree["child"], listed]
    if isinstance(tree, dict) and "class" in tree:
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)


def _column_references(nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A lambda's parameter is written like a column. DuckDB also parses JSON's `->` as a lambda."""
    references = {id(node): node for node in nodes if node["class"] == "COLUMN_REF"}
    for node in nodes:
        if node["class"] == "LAMBDA" and node["syntax_type"] == "LAMBDA_KEYWORD":
            parameters = [found.get("column_names") for found in _nodes(node["lhs"])]
            for found in _nodes(node):
                if found.get("column_names", ()) in parameters:
                    references.pop(id(found), None)
    return list(references.values())


def _column_named(written: str, text: str, known: tuple[str, ...]) -> str:
    """As in SQL, case does not count."""
    by_folded = {name.lower(): name for name in known}
    if written in known or written.lower() in by_folded:
        return written if written in known else by_folded[written.lower()]
    close = [name for name in by_folded if name.endswith(f".{written.lower()}")]
    close += get_close_matches(written.lower(), by_folded, n=1)
    advice = (
        f"Did you mean {by_folded[close[0]]!r}?"
        if close
        else "Text goes in single quotes, and a name with spaces or dashes in double quotes."
    )
    raise _refusal(text, f"names {written!r}, which is no column. {advice}", known)


def _refusal(text: str, cause: str, known: tuple[str, ...]) -> InputError:
    columns = listing(map(repr, known), most=_LISTED_COLUMNS)
    stop = "" if cause.endswith((".", "?")) else "."
    return InputError(printable(f"{option('flag', text)} {cause}{stop} The columns are {columns}."))
