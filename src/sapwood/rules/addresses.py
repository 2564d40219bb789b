"""IP addresses as logs write them, and the networks that hold them.

An address is a 128-bit number. IPv4 lies in `::ffff:0:0/96`, so `::ffff:10.0.0.1`, which a
dual-stack server logs, is `10.0.0.1`. It is in no IPv6 network.
"""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import TypeAlias

import polars as pl

from sapwood.base.errors import InputError

Network: TypeAlias = IPv4Network | IPv6Network

# Not routed on the internet: RFC 1918 and RFC 4193, loopback and link-local.
PRIVATE_NETWORKS = (
    *("10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"),
    *("::1/128", "fc00::/7", "fe80::/10"),
)
IPV4_START = 0xFFFF << 32

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"  # 010 could be octal, so it is none
_GROUPS = "(?:[0-9a-f]{1,4}(?::[0-9a-f]{1,4})*)?"
IPV4_PATTERN = f"{_OCTET}(?:[.]{_OCTET}){{3}}"
IPV6_PATTERN = f"{_GROUPS}(?:::{_GROUPS})?"  # the groups still have to be counted
_IPV4 = f"^{IPV4_PATTERN}$"


def parse_addresses(texts: pl.Series) -> pl.Series:
    """Each address as a UInt128, and null for what is none.

    Spaces around it, brackets, a port and a zone (`%eth0`) are passed over.

    >>> parse_addresses(pl.Series(["0.0.0.1:80", "[::2%eth0]:443", "-"])).to_list()
    [281470681743361, 2, None]
    """
    distinct = texts.unique().drop_nulls().alias("text")
    host = pl.col("host")
    hosts = distinct.to_frame().with_columns(host=_host(pl.col("text")))
    parsed = pl.concat(
        [
            hosts.filter(host.str.contains(_IPV4)).select(
                "text", at=_ipv4(host) + _wide(IPV4_START)
            ),
            _ipv6(hosts.filter(host.str.contains(":", literal=True))),
        ]
    )
    rows = texts.alias("text").to_frame()
    return rows.join(parsed, on="text", how="left", maintain_order="left")["at"].alias(texts.name)


def has_ports(texts: pl.Series) -> bool:
    """Whether some address has a port or brackets, which other tools do not pass over."""
    return bool(texts.str.contains(r"^ *(?:\[|[0-9.]+:[0-9]+ *$)").any())


def in_networks(addresses: pl.Series, networks: Iterable[str]) -> pl.Series:
    """Whether each parsed address is in any of the networks."""
    tests = [pl.col("at").is_between(_wide(first), _wide(last)) for first, last in spans(networks)]
    return addresses.alias("at").to_frame().select(pl.any_horizontal(tests)).to_series()


def network_of(address: int, prefix: int) -> str:
    """The network with the first `prefix` of a parsed address's 128 bits. IPv4's /8 is 104.

    >>> network_of(IPV4_START + 0x0A010203, 96 + 16)
    '10.1.0.0/16'
    """
    return str(parse_network(str(IPv6Network((address, prefix), strict=False))))


def parse_network(text: str) -> Network:
    try:
        network = ip_network(text)
    except ValueError as error:
        raise InputError(f"{text!r} is not a network such as '10.0.0.0/8': {error}.") from error
    if "%" in text:
        raise InputError(f"{text!r} is not a network such as 'fe80::/10': it has a zone.")
    if isinstance(network, IPv6Network) and (mapped := network.network_address.ipv4_mapped):
        return IPv4Network((mapped, network.prefixlen - 96))
    return network


def span(network: Network) -> tuple[int, int]:
    """The first and the last address, as `parse_addresses` numbers them."""
    start = IPV4_START if network.version == 4 else 0
    return start + int(network.network_address), start + int(network.broadcast_address)


def spans(networks: Iterable[str]) -> Iterator[tuple[int, int]]:
    """As `span`, but an IPv6 network such as `::/0` goes around the IPv4 addresses."""
    for network in map(parse_network, networks):
        first, last = span(network)
        if network.version == 6 and first < IPV4_START <= last:
            yield first, IPV4_START - 1
            first = IPV4_START + 2**32
        if first <= last:
            yield first, last


def _host(text: pl.Expr) -> pl.Expr:
    host = text.str.strip_chars(" ").str.replace(
        r"(?s)^(?:\[(.*)\](?::[0-9]+)?|([^:]*):[0-9]+)$", "${1}${2}"
    )
    return host.str.replace("(?s)%.*", "")


def _ipv4(host: pl.Expr) -> pl.Expr:
    octets = host.str.split_exact(".", 3).struct
    number = sum(octets[i].cast(pl.Int64, strict=False) * 256 ** (3 - i) for i in range(4))
    return pl.Expr.cast(number, pl.UInt128)  # type: ignore[arg-type]


def _ipv6(hosts: pl.DataFrame) -> pl.DataFrame:
    host, quad, sides = pl.col("host"), pl.col("quad"), pl.col("sides")
    groups = [sides.struct[i].fill_null("").str.extract_all("[^:]+") for i in (0, 1)]
    head, tail = (g.list.eval(pl.element().str.pad_start(4, "0")).list.join("") for g in groups)
    count = host.str.count_matches("[^:]+")
    digits = pl.col("head").str.pad_end(32 - pl.col("tail").str.len_bytes(), "0") + pl.col("tail")
    return (
        hosts.with_columns(quad=host.str.extract(r":([^:]*[.][^:]*)$"))
        .filter(quad.is_null() | quad.str.contains(_IPV4))
        .with_columns(host=host.str.replace(r":[^:]*[.][^:]*$", ":0:0"))
        .filter(
            host.str.contains(f"(?i)^{IPV6_PATTERN}$"),
            pl.when(host.str.contains("::", literal=True)).then(count < 8).otherwise(count == 8),
        )
        .with_columns(sides=host.str.split_exact("::", 1))
        .with_columns(head=head, tail=tail)
        .select(
            "text", at=digits.str.to_integer(base=16, dtype=pl.UInt128) + _ipv4(quad).fill_null(0)
        )
    )


def _wide(number: int) -> pl.Expr:
    return pl.lit(pl.Series([number], dtype=pl.UInt128)).first()
