import naive
import polars as pl
from databases import in_sqlite
from hypothesis import given
from hypothesis import strategies as st

from sapwood import Condition, Rule
from sapwood.rules.addresses import IPV4_START, has_ports, network_of, parse_addresses

PIECES = ["1", "10", "256", "0", "fF", "ffff", "1.2.3.4", ":", "::", ".", "[", "]", "%", " ", ":80"]
FORMS = ["{}", "[{}]:443", "{}:80", "{}%eth0", "::ffff:{}"]
texts = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
    | st.builds(str.format, st.sampled_from(FORMS), st.ip_addresses()),
    min_size=20,
)


def number(text):
    address = naive.address(text)
    return None if address is None else int(address) + IPV4_START * (address.version == 4)


@given(texts)
def test_addresses_are_read_as_the_standard_library_reads_them(texts):
    assert parse_addresses(pl.Series(texts)).to_list() == list(map(number, texts))


@given(texts)
def test_sql_takes_the_same_texts_for_addresses(texts):
    rule = Rule([Condition("ip", "not in network", ["0.0.0.0/3", "8000::/1"])])
    found = in_sqlite(pl.DataFrame({"ip": texts}))(f"SELECT {rule.to_sql('sqlite')} FROM rows")
    assert found == [(naive.holds(*rule.conditions, {"ip": text}),) for text in texts]


def test_a_network_is_named_in_its_own_family():
    four, six = parse_addresses(pl.Series(["172.20.1.2", "2001:db8:5::1"]))
    assert (network_of(four, 96 + 12), network_of(six, 32)) == ("172.16.0.0/12", "2001:db8::/32")


def test_ports_are_noticed():
    cells = ["10.0.0.1", "fe80::1:80", "10.0.0.1:80", "[::1]"]
    assert [has_ports(pl.Series([cell])) for cell in cells] == [False, False, True, True]
