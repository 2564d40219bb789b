"""Whole numbers that name something: ids, statuses and ports."""

from http import HTTPStatus

import numpy as np
import polars as pl

from sapwood.features import naming
from sapwood.features.feature import Numbering
from sapwood.schema.column_identifiers import whole_numbers

_JUDGED = 50_000  # rows
_EPHEMERAL_PORTS = (32_768, 65_535)
_HTTP_STATUSES = [status.value for status in HTTPStatus]


def is_named_code(name: str, values: pl.Series) -> bool:
    """Whether these are whole numbers with a name such as `zip` or `error_code`."""
    return naming.ends_in(name, naming.CODE) and whole_numbers(values) is not None


def are_long_numbers(values: pl.Series) -> bool:
    """Whether all are whole and have nine digits or more, as those of cards and phones do."""
    numbers = whole_numbers(values.head(_JUDGED))
    return numbers is not None and len(numbers) > 0 and bool(numbers.min() >= 10**8)


def numbering_of(name: str, values: pl.Series) -> Numbering | None:
    """Ports are known by their name. Statuses are known by their name, or as those of HTTP."""
    numbers = whole_numbers(values.head(_JUDGED))
    if numbers is None or not len(numbers) or naming.mentions(name, naming.AMOUNT):
        return None
    if naming.names_a_port(name) and numbers.max() <= _EPHEMERAL_PORTS[1]:
        return Numbering.PORT
    if naming.ends_in(name, naming.STATUS):
        return Numbering.STATUS
    if numbers.max() >= 600 or 200 not in numbers:
        return None
    distinct = np.unique(numbers)
    is_http = np.isin(distinct, _HTTP_STATUSES).mean() >= 0.8 and np.any(distinct % 100)
    return Numbering.STATUS if is_http else None


def are_ephemeral(name: str, ports: pl.Series) -> bool:
    """Whether these are the ports that a client picks anew for each connection."""
    ports = ports.head(_JUDGED)
    is_high = 2 * (ports >= _EPHEMERAL_PORTS[0]).sum() > ports.count()
    return naming.mentions(name, naming.SOURCE) or is_high
