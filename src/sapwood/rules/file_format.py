"""The records of a rules file, version 4. docs/rules-file.md explains each key."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from sapwood.base.options import Code
from sapwood.base.source import Source
from sapwood.base.table import Column, Kind
from sapwood.read.spelling.decide import Conventions
from sapwood.rules.alert_rates import AlertRates
from sapwood.rules.export_facts import ExportFacts
from sapwood.rules.measures import HeldOut
from sapwood.rules.window import Season

FORMAT = "sapwood-rules"
VERSION = 4

Count = Annotated[int, Meta(ge=0)]


@dataclass(frozen=True)
class SavedCondition:
    columns: list[str] | str
    op: str
    value: Any = None
    term: str = "column"
    kind: Kind | None = None
    missing: list[list[Code | int]] = field(default_factory=list)
    zone: str | None = None
    sources: list[Source] = field(default_factory=list)
    # Of a term over earlier rows:
    per: str | None = None
    window: str | None = None
    time: str | None = None
    season: Season | None = None
    fixed: bool = False
    where: list["SavedCondition"] = field(default_factory=list)
    operands: dict[str, Column] = field(default_factory=dict)


@dataclass(frozen=True)
class SavedStats:
    matched: Count
    anomalies: Count
    total_rows: Count
    total_anomalies: Count
    confidence_boost: float | Literal["inf"] | None = None


@dataclass(frozen=True)
class SavedRule:
    conditions: list[SavedCondition | str]  # a text is one that was typed, and has met no data
    text: str | None = None
    digest: str | None = None
    cautions: list[str] = field(default_factory=list)
    stats: SavedStats | None = None
    new: tuple[Count, Count] | None = None
    mean_scores: tuple[float | None, float | None] | None = None
    burst: float | None = None
    exports: ExportFacts = field(default_factory=ExportFacts)
    alternatives: list["SavedRule"] = field(default_factory=list)


@dataclass(frozen=True)
class SavedLabels:
    anomaly: list[Any] = field(default_factory=list)
    normal: list[Any] = field(default_factory=list)
    column: str | None = None
    counted: bool = False


@dataclass(frozen=True)
class SavedProfile:
    rows: Annotated[int, Meta(ge=1)]
    forms: dict[str, tuple[float, int]] = field(default_factory=dict)
    span: tuple[float, float, float] | None = None
    sizes: (
        Annotated[list[Annotated[float, Meta(gt=0)]], Meta(min_length=5, max_length=5)] | None
    ) = None
    distinct: Count = 0
    listed: dict[str, float] = field(default_factory=dict)
    respelled: tuple[str, ...] = ()


@dataclass(frozen=True)
class SavedData:
    columns: dict[str, SavedProfile] = field(default_factory=dict)
    clock: str | None = None
    alerts: AlertRates | None = None
    ignored: tuple[str, ...] = ()
    noted: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class SavedFile:
    format: str
    version: Annotated[int, Meta(ge=1)]
    rules: list[SavedRule]
    digest: str | None = None
    allow_list: bool = False
    held_out: HeldOut | None = None
    together: SavedStats | None = None
    labels: SavedLabels | None = None
    reading: Conventions = field(default_factory=Conventions)
    data: Any = None  # a SavedData, once it has been migrated
    notes: tuple[str, ...] = ()
