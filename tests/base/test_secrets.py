import polars as pl
import pytest

from sapwood.base.options import resolve
from sapwood.base.secrets import Guard

GUARD = Guard()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/a?token=tulip&page=2", "/a?token=***&page=2"),
        ("/a?pwd=tulip", "/a?pwd=***"),
        ("/a?next=%2Fb%3Faccess_token%3Dtulip", "/a?next=%2Fb%3Faccess_token%3D***"),
        ("/a?X-Amz-Signature=0f3c9a1b77", "/a?X-Amz-Signature=***"),
        ("Zt7%2Fq4%2BxW2%2Fn8Kd", "***"),
        ("/a?to=ann.lee%40example.org&b=1", "/a?to=***&b=1"),
        ("/a?to=ann.lee@example.org", "/a?to=***"),
        ("/users/ann@example.org/inbox", "/users/***/inbox"),
        ('user=ann password="red tulip" ok', 'user=ann password="***" ok'),
        ("{'client_secret': 'red tulip'}", "{'client_secret': '***'}"),
        ('{"sessionToken":"tulip","a":1}', '{"sessionToken":"***","a":1}'),
        ("Authorization: Basic YW5u", "Authorization: Basic ***"),
        ("X-Api-Key: tulip", "X-Api-Key: ***"),
        ("Cookie: a=1; b=tulip", "Cookie: ***"),
        ("curl -u ann:tulip x", "curl -u ann:*** x"),
        ("mysql -u root -ptulip sales", "mysql -u root -p*** sales"),
        ("got eyJhbGciOiJub25lIn0.eyJhIjoxfQ.", "got ***"),
        ("send ghp_h3Kd8Zq2Lx9Vb4Nw7Rt5Yc1M", "send ghp_***"),
    ],
)
def test_a_secret_is_masked_and_never_quoted(text, shown):
    assert GUARD.shown("line", text) == shown
    assert not GUARD.may_quote("line", pl.Series([text]))[0]
    assert GUARD.masked("line", pl.Series([[text, "a"], None])).to_list() == [[shown, "a"], None]


@pytest.mark.parametrize(
    "text",
    [
        "Failed password for root",
        "ann : PWD=/home/ann ; COMMAND=/bin/ls",
        "ann@example.org",
        "/a?file=..%2F..%2Fvar%2Fwww%2Fhtml%2Findex",
        '"GET /a?token=" 200 5 "-"',
        "bypass=true",
        '{"terminalSessionId":"1"}',
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert GUARD.shown("line", text) == text
    assert GUARD.may_quote("line", pl.Series([text]))[0]


@pytest.mark.parametrize(
    "text",
    ["bbf52fc0-aaaa-bbbb-cccc-ddddeeeeffff", "9e107d9d372bb6826bd81d3542a419d6", "CHhA3VGS1DHFj9"],
)
def test_an_identifier_is_shown_but_not_quoted(text):
    assert GUARD.shown("line", text) == text
    assert not GUARD.may_quote("line", pl.Series([text]))[0]


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("line.password", "a", True),
        ("password", 1234, True),
        ("credentials.sessionToken", "tulipgarden", True),
        ("API_KEY", "a", True),
        ("pwd", "tulip", True),
        ("line.PWD", "/home/ann", False),
        ("has_password", True, False),
        ("password_age", 3, False),
        ("token", "ETH", False),
        ("authorization", "approved", False),
        ("compass", "northwestern", False),
        ("signature", "ET_EXPLOIT_KIT", False),
    ],
)
def test_a_column_is_secret_by_its_name_and_its_values(name, value, is_secret):
    values = pl.Series([value, None])
    assert GUARD.is_secret(name, values) == is_secret
    assert GUARD.masked(name, values).to_list() == ["***" if is_secret else value, None]
    assert GUARD.may_quote(name, values)[0] != is_secret


@pytest.mark.parametrize("keep", ["password", "PASS*", "url, password"])
def test_keep_overrules_the_guard_for_its_columns_alone(keep):
    guard = Guard.of(resolve({"keep": keep}))
    assert guard.shown("password", "token=tulip") == "token=tulip"
    assert guard.shown("secret", "tulip") == "***"
