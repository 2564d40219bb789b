"""Every option, declared once: for the functions, the estimator, the flags and the help."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Annotated, Any, ParamSpec, TypeAlias, TypedDict, TypeVar, cast, get_args

from sapwood.base.errors import InputError, require_choice, require_whole
from sapwood.base.words import option

Names: TypeAlias = str | int | Iterable[str | int] | None
Code: TypeAlias = str | float
Codes: TypeAlias = Code | Iterable[Code] | None
Check: TypeAlias = Callable[[str, Any], None]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Option:
    help: str
    takes: str = ""  # the value's name in the help
    default: Any = None
    check: Check | None = None  # of any value but the default
    flag: Any = None  # the flag's type, where it is not that of the default, or text


def _whole(least: int, most: int | None = None) -> Check:
    return lambda name, value: require_whole(name, value, least, most)


def _one_of(*choices: str) -> Check:
    return lambda name, value: require_choice(name, value, choices)


def _such_that(holds: Callable[[Any], bool], demand: str) -> Check:
    def check(name: str, value: Any) -> None:
        if not holds(value):
            raise InputError(f"{name} {demand}; got {value!r}.")

    return check


def _is_count_or_share(top: object) -> bool:
    if isinstance(top, Integral):
        return int(top) >= 1 and not isinstance(top, bool)
    return isinstance(top, Real) and 0 < float(top) < 1


def _columns(text: str) -> Option:
    return Option(text, "COLS", flag=list[str])


_MARK = _such_that(lambda mark: mark in (".", ","), "must be '.' or ','")
_PATTERN = _such_that(lambda text: "%" in str(text), "takes a pattern such as '%d/%m/%Y'")
_YEAR = _whole(1970, 2200)
_PATTERNS = _such_that(
    lambda given: (
        isinstance(given, Mapping)
        and all(isinstance(text, str) and text for pair in given.items() for text in pair)
    ),
    "takes a name for each pattern, such as {'took': 'took ([0-9]+)'}",
)
_TOP = _such_that(_is_count_or_share, "is a count such as 50, or a share below 1 such as 0.01")
_NUMBER = _such_that(lambda x: isinstance(x, Real) and not math.isnan(x), "must be a number")
_BETA = _such_that(lambda x: isinstance(x, Real) and 0 < float(x) < math.inf, "must be above 0")
_SHARE = _such_that(lambda x: isinstance(x, Real) and 0 < float(x) <= 1, "is a share such as 0.9")
_THREADS = _such_that(
    lambda n: isinstance(n, Integral) and (int(n) > 0 or n == -1), "must be a whole number above 0"
)


class FileOptions(TypedDict, total=False):
    sheet: Annotated[str | int | None, Option("The sheet of a workbook.", "NAME")]
    encoding: Annotated[str, Option("The text's encoding, such as cp1252.", "NAME", "utf-8")]
    skip_rows: Annotated[int | None, Option("Rows above the header.", "N", None, _whole(0), int)]
    decimal: Annotated[str | None, Option("The decimal mark: '.' or ','.", "MARK", None, _MARK)]
    date_format: Annotated[str | None, Option("Such as %d/%m/%Y.", "FORMAT", None, _PATTERN)]
    year: Annotated[
        int | None, Option("The year in which a log without one begins.", "YEAR", None, _YEAR, int)
    ]


class AnomalyOption(TypedDict, total=False):
    anomaly: Annotated[
        object, Option("A label that means an anomaly. Repeat for more.", "VALUE", flag=list[str])
    ]


class HistoryOption(TypedDict, total=False):
    history: Annotated[Any, Option("Earlier rows, which give context and are not judged.", "FILE")]


class NewRowOptions(HistoryOption, FileOptions, total=False):
    pass


class CodeOptions(TypedDict, total=False):
    numeric: Annotated[Names, _columns("Read these as amounts.")]
    missing: Annotated[
        Codes | Mapping[Any, Codes],
        Option("A code for a missing value: -200, or COL=-200.", "CODE", flag=list[str]),
    ]


class ClockOption(TypedDict, total=False):
    time: Annotated[str | None, Option("The column that says when a row happened.", "COL")]


class FieldOption(TypedDict, total=False):
    fields: Annotated[
        Mapping[str, str] | None,
        Option("A further field of a line: the group.", "NAME=REGEX", None, _PATTERNS, list[str]),
    ]


class SettlingOptions(CodeOptions, ClockOption, FieldOption, FileOptions, total=False):
    """They overrule what is guessed where typed rules meet data."""


class MatchOptions(SettlingOptions, HistoryOption, total=False):
    pass


class LabelOptions(AnomalyOption, FileOptions, total=False):
    flag: Annotated[
        str | None, Option("The anomalies are the rows where this DuckDB condition holds.", "SQL")
    ]
    weight: Annotated[str | None, Option("Each row stands for this many.", "COL")]
    normal: Annotated[
        object, Option("A label of normal rows; all others are anomalies.", "VALUE", flag=list[str])
    ]


class MeasureOptions(MatchOptions, LabelOptions, total=False):
    pass


class ThreadOption(TypedDict, total=False):
    n_jobs: Annotated[
        int | None, Option("Threads. The default is one for each core.", "N", None, _THREADS, int)
    ]


class RunOptions(ThreadOption, total=False):
    seed: Annotated[
        int, Option("The same seed gives the same result.", "N", 0, _whole(0, 2**32 - 1))
    ]
    progress: Annotated[bool, Option("Show progress. The default is to, on a terminal.", "", False)]


class KindOptions(CodeOptions, total=False):
    categorical: Annotated[Names, _columns("Read these as categories.")]
    text: Annotated[Names, _columns("Read these as text, in which rules look for words.")]


class ContextOptions(ClockOption, total=False):
    per: Annotated[Names, _columns("The entities, such as a user, whose earlier rows count.")]
    event: Annotated[str | None, Option("The column that says what type of event a row is.", "COL")]
    context: Annotated[bool, Option("Judge each row beside the rows before it.", "", True)]


class TableOptions(KindOptions, ContextOptions, FieldOption, FileOptions, RunOptions, total=False):
    id: Annotated[str | None, Option("Name rows by this column.", "COL")]
    ignore: Annotated[Names, _columns("Leave these out. Takes a,b and patterns such as 'tmp_*'.")]
    keep: Annotated[Names, _columns("Use these although Sapwood would leave them out.")]


class DetectorOptions(TypedDict, total=False):
    detector: Annotated[Any, Option("A model, or a function that gives scores.")]
    top: Annotated[
        float | None, Option("Flag this many rows (50) or this share (0.01).", "N", None, _TOP)
    ]
    threshold: Annotated[
        float | None, Option("Flag scores at or beyond this one.", "SCORE", None, _NUMBER, float)
    ]
    low: Annotated[bool, Option("Lower scores are odder.", "", False)]


class FlagOptions(DetectorOptions, LabelOptions, TableOptions, total=False):
    scores: Annotated[
        object,
        Option("A column of scores. With no label or score, a built-in detector runs.", "COL"),
    ]


class SizeOption(TypedDict, total=False):
    max_conditions: Annotated[int, Option("The most conditions in a rule.", "N", 4, _whole(1, 12))]


class SetOptions(SizeOption, total=False):
    max_rules: Annotated[int, Option("The most rules in the summary.", "N", 10, _whole(1, 50))]
    target: Annotated[
        str | None, Option("Use only what this export can express, such as splunk.", "NAME")
    ]


class RuleOptions(SetOptions, total=False):
    beta: Annotated[float, Option("Above 1 favours recall, below 1 precision.", "B", 1.0, _BETA)]
    pairs: Annotated[bool, Option("Allow a − b, a × b and a ÷ b.", "", True)]
    min_precision: Annotated[
        float | None, Option("Seek the most recall at this precision.", "P", None, _SHARE, float)
    ]


class HoldOutOptions(TypedDict, total=False):
    split_by: Annotated[str | None, Option("Hold out the latest rows by this column.", "COL")]
    group: Annotated[
        str | None,
        Option("The unit that will be new, such as a host. It is held out whole.", "COL"),
    ]


class SearchOptions(FlagOptions, RuleOptions, HoldOutOptions, total=False):
    pass


class SummaryOptions(SearchOptions, total=False):
    where: Annotated[
        Any, Option("Search only among the rows of this rule. Every rule begins with it.", "RULE")
    ]
    start: Annotated[
        Any,
        Option(
            "A rule or a rules file to refine and add to. Repeat for more.", "RULE", flag=list[str]
        ),
    ]


class ExplainOptions(SummaryOptions, total=False):
    check: Annotated[
        str | None, Option("Break each rule's rows down by this column, which no rule uses.", "COL")
    ]


class AllowOptions(LabelOptions, TableOptions, SetOptions, HoldOutOptions, total=False):
    pass


class ExplainerOptions(DetectorOptions, AnomalyOption, TableOptions, SizeOption, total=False):
    pass


class WhyOptions(FlagOptions, SizeOption, total=False):
    pass


class ForestOptions(FlagOptions, total=False):
    saplings: Annotated[int, Option("Saplings for each anomaly.", "N", 10, _whole(1))]
    size: Annotated[int, Option("Normal rows in a grow set.", "N", 100, _whole(1))]
    sampling: Annotated[
        str, Option("uniform or nearest.", "HOW", "uniform", _one_of("uniform", "nearest"))
    ]
    placement: Annotated[
        str,
        Option("Thresholds: tight or midpoint.", "WHERE", "tight", _one_of("tight", "midpoint")),
    ]
    ties: Annotated[
        str,
        Option("Between splits: random or margin.", "HOW", "random", _one_of("random", "margin")),
    ]


class EstimatorOptions(RuleOptions, AnomalyOption, KindOptions, ThreadOption, total=False):
    random_state: Annotated[Any, Option("A seed, or a NumPy RandomState.", "", 0)]


class Options(ExplainOptions, ForestOptions, HistoryOption, total=False):
    """All of them, as `resolve` gives them to the parts below the public surface."""

    labels: Annotated[object, Option("The column that says which rows are anomalies.", "COL")]


def declared(group: type) -> dict[str, Option]:
    return {name: get_args(hint)[1] for name, hint in group.__annotations__.items()}


def defaults(group: type) -> dict[str, Any]:
    return {name: entry.default for name, entry in declared(group).items()}


DEFAULTS = cast("Options", defaults(Options))
COLUMN_LISTS = [name for name, entry in declared(Options).items() if entry.takes == "COLS"]
NAMING_A_COLUMN = (
    "labels",
    "scores",
    "id",
    "check",
    "group",
    "split_by",
    "time",
    "event",
    "weight",
)
_RIVALS = (
    ("labels", "flag", "scores", "detector"),
    ("anomaly", "normal"),
    ("labels", "flag", "top", "threshold"),
    ("group", "split_by"),
)


def with_options(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Spell out the function's `**options: Unpack[Group]` in its signature, and refuse others."""
    signature = inspect.signature(function)
    *positional, rest = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in defaults(get_args(rest.annotation)[0]).items()
    ]
    spelled = signature.replace(parameters=[*positional, *keywords])

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **given: Arguments.kwargs) -> Result:
        for name in given.keys() - spelled.parameters.keys():
            close = get_close_matches(name, spelled.parameters, n=1)
            advice = f". Did you mean {close[0]!r}?" if close else ""
            raise TypeError(f"unexpected keyword argument {name!r}{advice}")
        return function(*arguments, **given)

    checked.__signature__ = spelled  # type: ignore[attr-defined]
    return checked


def resolve(given: Mapping[str, Any], labels: object = None) -> Options:
    """The given options, checked, with the defaults of all the others."""
    options = {**DEFAULTS, "labels": labels, **given}
    for name, entry in declared(Options).items():
        if entry.check and options[name] is not entry.default:
            entry.check(option(name), options[name])
    for rivals in _RIVALS:
        if len(both := [option(name) for name in rivals if options[name] is not None]) > 1:
            raise InputError(f"Give {both[0]} or {both[1]}, not both.")
    names_values = options["anomaly"] is not None or options["normal"] is not None
    if names_values and options["labels"] is options["detector"] is None:
        raise InputError(f"Naming anomalous or normal values needs {option('labels')}.")
    if options["low"] and options["scores"] is options["detector"] is None:
        raise InputError(f"{option('low')} applies to scores, and none were given.")
    codes = (
        options["missing"]
        if isinstance(options["missing"], Mapping)
        else {None: options["missing"]}
    )
    options["missing"] = {key if key is None else str(key): as_tuple(codes[key]) for key in codes}
    for name in NAMING_A_COLUMN:
        if isinstance(options[name], Integral):  # a frame's columns may be named by numbers
            options[name] = str(options[name])
        elif not isinstance(options[name], str | None) and name not in ("labels", "scores"):
            raise InputError(f"{option(name)} takes one column's name; got {options[name]!r}.")
    options["seed"] = int(options["seed"])
    return cast("Options", options | {name: as_names(options[name]) for name in COLUMN_LISTS})


def missing_codes(options: Options) -> dict[str | None, tuple[Code, ...]]:
    """The codes of resolved options by column. None stands for every column."""
    return cast("dict[str | None, tuple[Code, ...]]", options["missing"] or {})


def as_tuple(given: object) -> tuple[Any, ...]:
    """Accept one value wherever several are allowed."""
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return tuple(item.item() if hasattr(item, "item") else item for item in given)


def as_names(given: object) -> tuple[str, ...]:
    return tuple(str(name) for name in as_tuple(given))
