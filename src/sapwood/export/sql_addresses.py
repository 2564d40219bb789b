"""SQL that reads an address as `expr.addresses` does, with no extension and no inet type."""

from collections.abc import Iterable
from functools import reduce

from sapwood.export.dialects import Dialect
from sapwood.expr.addresses import spans

_DIGITS = "0123456789"


def in_networks_sql(text: str, networks: Iterable[str], negated: bool, dialect: Dialect) -> str:
    """NULL for what is no address. Each step rewrites `ip`, up to its 32 hex digits."""
    ranges = (f"ip BETWEEN '{first:032x}' AND '{last:032x}'" for first, last in spans(networks))
    steps = [
        f"lower({dialect.trim(dialect.as_text(text), ' ')})",
        _without_port(dialect),
        "CASE WHEN ip LIKE '[%]' THEN substr(ip, 2, length(ip) - 2) ELSE ip END",
        dialect.before("ip", "%"),
        _in_hex(dialect),
        _in_full(dialect),
        f"{'NOT ' * negated}({' OR '.join(ranges)})",
    ]
    return reduce(lambda value, step: dialect.let("ip", value, step), steps)


def _without_port(dialect: Dialect) -> str:
    rest = dialect.trim("ip", _DIGITS, "TRAILING")
    has_port = f"{rest} LIKE '%]:' OR (ip NOT LIKE '%:%:%' AND {rest} LIKE '%:')"
    cut = f"substr(ip, 1, length({rest}) - 1)"
    return f"CASE WHEN ip NOT LIKE '%:' AND ({has_port}) THEN {cut} ELSE ip END"


def _in_hex(dialect: Dialect) -> str:
    """A dotted quad, alone or at the end of an IPv6 address, becomes two groups."""
    head = dialect.trim("ip", _DIGITS + ".", "TRAILING")
    groups = dialect.let("quad", f"substr(ip, length({head}) + 1)", dialect.ipv4_in_hex("quad"))
    start = f"CASE WHEN {head} = '' THEN '::ffff:' WHEN {head} LIKE '%:' THEN {head} END"
    return f"CASE WHEN ip LIKE '%.%' THEN {start} || {groups} ELSE ip END"


def _in_full(dialect: Dialect) -> str:
    colons = "(length(ip) - length(replace(ip, ':', '')))"
    fewest = "CASE WHEN ip LIKE '%::%' THEN 2 ELSE 7 END"
    most = "CASE WHEN ip LIKE '::%' OR ip LIKE '%::' THEN 8 ELSE 7 END"
    valid = f"{dialect.is_grouped('ip')} AND {colons} BETWEEN {fewest} AND {most}"
    groups = f"replace(ip, '::', substr(':::::::', 1, 9 - {colons}))"
    return f"CASE WHEN {valid} THEN {dialect.padded_groups(groups)} END"
