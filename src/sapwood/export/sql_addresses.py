"""SQL that reads an address as `rules.addresses` does, with no extension and no inet type."""

from collections.abc import Sequence
from functools import reduce
from ipaddress import IPv4Network

from sapwood.export.dialects import Dialect, any_of, negation
from sapwood.rules.addresses import IPV4_PATTERN, parse_network, spans

_DIGITS = "0123456789"


def in_networks_sql(value: str, networks: Sequence[str], negated: bool, dialect: Dialect) -> str:
    """NULL for what is no address."""
    text = dialect.as_text(value)
    inside = _any_address(text, networks, dialect)
    if dialect.has_patterns:  # most addresses are plain IPv4, and this is ten times as quick
        ipv4 = (n for n in map(parse_network, networks) if isinstance(n, IPv4Network))
        by_octets = any_of([_by_octets(text, network, dialect) for network in ipv4] or ["FALSE"])
        is_plain = dialect.matches(text, f"{IPV4_PATTERN}(?::[0-9]+)?")
        inside = f"CASE WHEN {is_plain} THEN {by_octets} ELSE {inside} END"
    return f"/* {negation(negated).lower()}in {', '.join(networks)} */ {negation(negated)}{inside}"


def _by_octets(text: str, network: IPv4Network, dialect: Dialect) -> str:
    """The octets that the network fixes, and a range for the next one."""
    first, last = network.network_address.packed, network.broadcast_address.packed
    fixed = min(network.prefixlen // 8, 3)
    start = f"{text} LIKE '{''.join(f'{octet}.' for octet in first[:fixed])}%'"
    if network.prefixlen == 8 * fixed:
        return start
    octet = f"CAST(split_part({dialect.before(text, ':')}, '.', {fixed + 1}) AS INTEGER)"
    return f"({start} AND {octet} BETWEEN {first[fixed]} AND {last[fixed]})"


def _any_address(text: str, networks: Sequence[str], dialect: Dialect) -> str:
    """Each step rewrites `ip`, up to its 32 hex digits."""
    ranges = (f"ip BETWEEN '{first:032x}' AND '{last:032x}'" for first, last in spans(networks))
    steps = [
        f"lower({dialect.trim(text, ' ')})",
        _without_port(dialect),
        "CASE WHEN ip LIKE '[%]' THEN substr(ip, 2, length(ip) - 2) ELSE ip END",
        dialect.before("ip", "%"),
        _in_hex(dialect),
        _in_full(dialect),
        any_of(list(ranges)),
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
