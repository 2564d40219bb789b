"""Every keyword, in groups. A keyword means one thing wherever it applies."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeAlias, TypedDict, TypeVar

from sapwood.base.errors import InputError, require_whole
from sapwood.base.words import option

Names: TypeAlias = str | int | Iterable[str | int] | None
Code: TypeAlias = str | float
Group = TypeVar("Group")

MOST_RULES = 50
MOST_CONDITIONS = 12


def as_tuple(given: object) -> tuple[Any, ...]:
    """Accept one value wherever several are allowed."""
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return tuple(item.item() if hasattr(item, "item") else item for item in given)


def as_names(given: Names) -> tuple[str, ...]:
    return tuple(str(name) for name in as_tuple(given))


class FileKeywords(TypedDict, total=False):
    sheet: str | int | None
    encoding: str
    skip_rows: int | None
    decimal: str | None
    date_format: str | None


class LabelKeywords(FileKeywords, total=False):
    anomaly: object
    normal: object


class RunKeywords(TypedDict, total=False):
    seed: int
    n_jobs: int | None
    progress: bool


class TableKeywords(FileKeywords, RunKeywords, total=False):
    id: str | None
    ignore: Names
    keep: Names
    categorical: Names
    numeric: Names
    missing: Code | Iterable[Code] | Mapping[str, Code | Iterable[Code]] | None


class FlagKeywords(TableKeywords, LabelKeywords, total=False):
    scores: object
    detector: object
    top: float | None
    threshold: float | None
    low: bool


class SearchKeywords(FlagKeywords, total=False):
    max_rules: int
    max_conditions: int
    beta: float
    pairs: bool
    split_by: str | None


class ExplainKeywords(SearchKeywords, total=False):
    check: str | None


class ExplainerKeywords(TableKeywords, total=False):
    max_conditions: int


@dataclass(frozen=True)
class FileOptions:
    sheet: str | int | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.skip_rows is not None:
            require_whole(option("skip_rows"), self.skip_rows, 0)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} must be '.' or ','; got {self.decimal!r}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError(f"{option('date_format')} takes a pattern such as '%d/%m/%Y'.")


@dataclass
class ColumnOptions:
    id: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    missing: Any = None

    def __post_init__(self) -> None:
        self.id = None if self.id is None else str(self.id)
        self.ignore, self.keep = as_names(self.ignore), as_names(self.keep)
        self.categorical, self.numeric = as_names(self.categorical), as_names(self.numeric)
        # From here on, codes by column; None stands for every column.
        codes = self.missing if isinstance(self.missing, Mapping) else {None: self.missing}
        self.missing = {
            None if name is None else str(name): as_tuple(given) for name, given in codes.items()
        }
        for one, other in (("ignore", "keep"), ("categorical", "numeric")):
            if both := set(getattr(self, one)) & set(getattr(self, other)):
                raise InputError(f"{min(both)!r} is in both {option(one)} and {option(other)}.")

    @property
    def named(self) -> list[str]:
        singles = [name for name in (self.id, *self.missing) if name is not None]
        return [*singles, *self.ignore, *self.keep, *self.categorical, *self.numeric]

    def split_at_commas(self, present: Collection[str]) -> None:
        """`--ignore a,b` names two columns, unless one column has that name."""
        for option_name in ("ignore", "keep", "categorical", "numeric"):
            given = [
                [name] if name in present else name.split(",")
                for name in getattr(self, option_name)
            ]
            setattr(
                self,
                option_name,
                tuple(
                    name if name in present else name.strip() for names in given for name in names
                ),
            )

    def codes_for(self, name: str) -> tuple[Code, ...]:
        return (*self.missing.get(None, ()), *self.missing.get(name, ()))


@dataclass(frozen=True)
class FlagOptions:
    labels: object = None
    scores: object = None
    detector: Any = None
    anomaly: object = None
    normal: object = None
    top: float | None = None
    threshold: float | None = None
    low: bool = False

    def __post_init__(self) -> None:
        for rivals in (
            ("labels", "scores", "detector"),
            ("anomaly", "normal"),
            ("labels", "top", "threshold"),
        ):
            given = [option(name) for name in rivals if getattr(self, name) is not None]
            if len(given) > 1:
                raise InputError(f"Give {given[0]} or {given[1]}, not both.")
        if self.labels is None and (self.anomaly is not None or self.normal is not None):
            raise InputError(f"Naming anomalous or normal values needs {option('labels')}.")
        if self.low and self.scores is None and self.detector is None:
            raise InputError(f"{option('low')} applies to scores, and none were given.")
        if self.top is not None and not _is_count_or_share(self.top):
            raise InputError(
                f"{option('top')} is a count such as 50, or a share below 1 such as 0.01; "
                f"got {self.top!r}."
            )
        if self.threshold is not None and not (
            isinstance(self.threshold, Real) and not math.isnan(self.threshold)
        ):
            raise InputError(f"{option('threshold')} must be a number; got {self.threshold!r}.")


def _is_count_or_share(top: object) -> bool:
    if isinstance(top, Integral):
        return int(top) >= 1 and not isinstance(top, bool)
    return isinstance(top, Real) and 0 < float(top) < 1


@dataclass(frozen=True)
class SearchOptions:
    max_rules: int = 10
    max_conditions: int = 4
    beta: float = 1.0
    pairs: bool = True
    split_by: str | None = None

    def __post_init__(self) -> None:
        require_whole(option("max_rules"), self.max_rules, 1, MOST_RULES)
        require_whole(option("max_conditions"), self.max_conditions, 1, MOST_CONDITIONS)
        if not (isinstance(self.beta, Real) and 0 < float(self.beta) < math.inf):
            raise InputError(f"{option('beta')} must be a number above 0; got {self.beta!r}.")


@dataclass
class Keywords:
    """Deals a call's keywords out to their groups."""

    given: dict[str, Any]

    @classmethod
    def checked(cls, given: Mapping[str, Any], accepted: type) -> "Keywords":
        """`accepted` is the TypedDict that lists the call's keywords."""
        for name in given:
            if name not in accepted.__annotations__:
                close = get_close_matches(name, accepted.__annotations__, n=1)
                advice = f". Did you mean {close[0]!r}?" if close else ""
                raise TypeError(f"unexpected keyword argument {name!r}{advice}")
        return cls(dict(given))

    def take(self, group: type[Group]) -> Group:
        names = [entry.name for entry in fields(group)]  # type: ignore[arg-type]
        return group(**{name: self.given[name] for name in names if name in self.given})
