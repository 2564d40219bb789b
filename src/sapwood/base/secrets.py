"""The guard that keeps passwords, tokens and keys out of everything that Sapwood writes.

A rule may not quote a secret, nor an identifier, which would not recur: searches ask `may_quote`
or take their words from `without_secrets`. Whatever shows a row's values passes them through
`masked`, which leaves identifiers, since an analyst looks rows up by them.

The patterns are run by Polars, so they have no lookaround.
"""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import polars as pl

from sapwood.base.arrays import Bools
from sapwood.base.options import Options, as_names

MASK = "***"
_GAP = "\n"  # no word, phrase or affix spans it

# How the name of a secret's column, key, header or option ends.
_SECRET_NAME = (
    "(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private|account|signing)[_-]?key)"
)
# These also name harmless things, such as a grade, a coin or a card's approval.
_DOUBTFUL_NAME = "(?:token|credentials?|authorization|cookies?|jwt|(?:^|[^a-z])(?:pass|sig))"
# Each way in which a column's name can say that it holds secrets.
_SECRET_COLUMN = re.compile(f"{_SECRET_NAME}(?:[_.-]?hash)?$", re.IGNORECASE)
_PWD_COLUMN = re.compile("pwd$", re.IGNORECASE)  # a password, or a working directory
_DOUBTFUL_COLUMN = re.compile(f"{_DOUBTFUL_NAME}$", re.IGNORECASE)
_LONGER_THAN_A_WORD = r"\S{9}"

_KEY = rf"(?:{_SECRET_NAME}|token|jwt|(?:\b|_|j|php)sess(?:ion)?id)"
_ANNOUNCERS = (
    rf"{_KEY}(?:=|%3d|\\?[\"']\s?:\s?)",  # a field, also percent-encoded or in JSON
    rf"--?{_KEY} ",
    r"(?:password|api[_-]?key|-token|secret): ",  # but "token: expired" is prose
    r"\bbearer |authorization: [a-z]+ ",
    r" (?:-u|--user) [\w.@-]+:|\bmysql\w* (?:[\w=.-]+ )*-p",
)
_ANNOUNCER = f"(?i-u:{'|'.join(_ANNOUNCERS)})"
_REST = r"""[^\s"'&;\\]"""
_ADDRESS = r"[\w.+-]+@[A-Za-z][\w-]*(?:\.[\w-]+)+"  # but not logo@2x.png
# In each pattern, the first group stays and the rest is the secret.
_SECRETS = (
    rf'({_ANNOUNCER}\\?")[^\s"][^"]*',
    rf"({_ANNOUNCER}')[^\s'][^']*",
    rf"""({_ANNOUNCER}){_REST}[^\s"'&;]*""",
    r"((?i-u:cookie: ))[^\"'\n]+",
    rf"""((?i-u:pwd|\bpass)=)[^\s"'&;/]{_REST}*""",  # a shell's PWD=/home is no password
    rf"([?&](?i-u:sig|[a-z-]*signature|key|auth|session|sid)=){_REST}{{8,}}",
    r"(://[^\s/:@]+:)[^\s/@]+@",
    rf"([?&][\w.-]+=|[^/]/){_ADDRESS}",  # an e-mail address in a URL
    r"()[\w.+-]+%40[\w-]+(?:\.[\w-]+)+",
    r"()eyJ[\w-]{8,}\.[\w-]+\.[\w-]*",  # a JSON Web Token
    r"(PRIVATE KEY-----)[^-]+",
)
_SECRET = "|".join(_SECRETS)
_KEPT_PART = "".join(f"${{{number}}}" for number in range(1, len(_SECRETS) + 1))

GUID = r"(?i-u:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_ESCAPE = "%(?:2[BFbf]|3[Dd])"  # of the symbols in Base64
_TOKEN = rf"[0-9A-Za-z](?:[0-9A-Za-z!#$*+@^]|{_ESCAPE}){{6,}}[0-9A-Za-z]"
# Places where a word or a name would seldom go on as the token does.
_BREAKS = ("[A-Za-z][0-9]", "[0-9][A-Za-z]", "[a-z][A-Z]", "(?i-u)[b-df-hj-np-tv-xz]{4}")
_FEWEST_BREAKS, _LEAST_BREAK_SHARE = 3, 0.2
_LONG_NUMBER = "[0-9]{12}"  # as a card's or an account's is
_CAPITALISED_WORD = "[A-Z][a-z]{2,}"
_READABLE = r"^(?:0x[0-9A-Fa-f]{1,16}|[0-9a-z.-]+\.[a-z]{2,24})$"  # a code or a mask; a domain
# A hash or a serial number has one case, and a short token in both is the name of a file or a flow.
_IDENTIFIER = "^(?:[^A-Z]+|[^a-z]+|[0-9A-Za-z+]{1,19})$"


@dataclass(frozen=True)
class Guard:
    """Says what may be quoted from each column, and masks the rest.

    >>> Guard().shown("url", "/health?token=abc&v=2"), Guard().shown("password", "tulip")
    ('/health?token=***&v=2', '***')
    >>> Guard(kept=("pass*",)).shown("password", "tulip")
    'tulip'
    """

    kept: tuple[str, ...] = ()  # the names or patterns of columns that the user has asked for
    # Columns that repeat another's secret, each with the pattern of the text that leads up to it.
    echoes: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, options: Options) -> "Guard":
        """From the options as the user gave them, since later stages add to these lists."""
        given = (*as_names(options["keep"]), *as_names(options["categorical"]))
        parts = [part.strip() for name in given for part in (name, *name.split(","))]
        return cls((*parts, *filter(None, [options["id"], options["check"]])))

    def is_secret(self, column: str, values: pl.Series) -> bool:
        """Whether the column itself holds secrets, as `password` and `line.token` do."""
        if self._keeps(column) or values.dtype == pl.Boolean or values.dtype.is_temporal():
            return False
        if _SECRET_COLUMN.search(column):
            return True
        if values.dtype != pl.String:
            return False
        if _PWD_COLUMN.search(column):
            return not values.str.contains(r"^(?:/|[A-Za-z]:\\)").all()
        is_doubtful = _DOUBTFUL_COLUMN.search(column)
        return bool(is_doubtful and values.str.contains(_LONGER_THAN_A_WORD).any())

    def may_quote(self, column: str, values: pl.Series) -> Bools:
        """For each of a column's values, whether a rule may name it whole."""
        if values.dtype != pl.String:
            return pl.repeat(not self.is_secret(column, values), len(values), eager=True).to_numpy()
        different = values.drop_nulls().unique()
        barred = different.filter(self.without_secrets(column, different) != different)
        return ~values.is_in(barred.implode()).fill_null(False).to_numpy()

    def without_secrets(self, column: str, texts: pl.Series) -> pl.Series:
        """The texts with a line break in place of each secret or identifier."""
        if self._keeps(column) or not texts.count():
            return texts
        if self.is_secret(column, texts):
            return _all_replaced(texts, _GAP)
        return without_secrets(self._without_echoes(column, texts, _GAP))

    def masked(self, column: str, values: pl.Series) -> pl.Series:
        """A column's values, of any kind, as they may be shown."""
        if self.is_secret(column, values):
            return _all_replaced(values, MASK)
        if self._keeps(column):
            return values
        if values.dtype == pl.List(pl.String):
            # Unless it is told that items are independent, Polars calls it for each row's list.
            masked = pl.element().map_batches(_masked, pl.String, is_elementwise=True)
            return values.list.eval(masked)
        if values.dtype != pl.String:
            return values
        return _masked(self._without_echoes(column, values, MASK))

    def shown(self, column: str, value: Any) -> Any:
        """One value as it may be shown. For many, `masked` is far quicker."""
        if isinstance(value, list):
            return [self.shown(column, item) for item in value]
        return _shown(self, column, value) if isinstance(value, str) else value

    def _without_echoes(self, column: str, texts: pl.Series, mark: str) -> pl.Series:
        """Put the mark in place of the whole rest, since nothing says where the secret ends."""
        for lead_up in (pattern for name, pattern in self.echoes if name == column):
            texts = texts.str.replace(f"(?s)^({lead_up}).+", "${1}" + mark)
        return texts

    def _keeps(self, column: str) -> bool:
        patterns = (name.lower().replace("[", "[[]") for name in self.kept)
        return any(fnmatchcase(column.lower(), pattern) for pattern in patterns)


def may_name_a_secret(column: str) -> bool:
    """Test by the name alone. `Guard.is_secret` looks at the values too."""
    return any(name.search(column) for name in (_SECRET_COLUMN, _PWD_COLUMN, _DOUBTFUL_COLUMN))


@lru_cache(maxsize=4096)
def _shown(guard: Guard, column: str, text: str) -> str:
    return str(guard.masked(column, pl.Series([text]))[0])


def without_secrets(texts: pl.Series) -> pl.Series:
    r"""The texts with a line break in place of each identifier, token or password.

    >>> without_secrets(pl.Series(["db -u ann -pX9kL2qZ7 GetS3ObjectV2 token=abc"])).to_list()
    ['db -u ann -\n GetS3ObjectV2 token=\n']
    """
    cut = texts.str.replace_all(f"{_SECRET}|{GUID}", _KEPT_PART + _GAP)
    cut = _replaced(cut, _random_tokens(cut), _GAP)
    return texts.zip_with(texts.str.contains(_READABLE).fill_null(True), cut)


def _masked(texts: pl.Series) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    masked = distinct.str.replace_all(_SECRET, _KEPT_PART + MASK)
    tokens = _random_tokens(masked)
    masked = _replaced(masked, tokens.filter(~tokens.str.contains(_IDENTIFIER)), MASK)
    return texts if masked.equals(distinct) else texts.replace(distinct, masked)


def _all_replaced(values: pl.Series, mark: str) -> pl.Series:
    return pl.select(pl.when(values.is_not_null()).then(pl.lit(mark))).to_series().alias("")


def _replaced(texts: pl.Series, tokens: pl.Series, mark: str) -> pl.Series:
    if tokens.is_empty():
        return texts
    longest_first = tokens.gather(tokens.str.len_bytes().arg_sort(descending=True))
    return texts.str.replace_many(longest_first.to_list(), [mark], leftmost=True)


def _random_tokens(texts: pl.Series) -> pl.Series:
    """The different runs of letters and digits that read as no word, name or code does."""
    tokens = texts.str.extract_all(_TOKEN).explode().drop_nulls().unique()
    if tokens.is_empty():
        return tokens
    token = pl.first().str
    breaks, length = pl.sum_horizontal(map(token.count_matches, _BREAKS)), token.len_bytes()
    is_broken = (breaks >= _FEWEST_BREAKS) & (breaks >= _LEAST_BREAK_SHARE * length)
    is_name = 3 * token.replace_all(_CAPITALISED_WORD, "").str.len_bytes() < length + 3
    is_code = token.contains("^0x[0-9A-Fa-f]{8}$")
    is_random = (is_broken & ~is_name & ~is_code) | token.contains(_LONG_NUMBER)
    # An escape's own digits and letters would make an encoded path look random.
    unescaped = tokens.str.replace_all(_ESCAPE, "+")
    return tokens.filter(unescaped.to_frame().select(is_random).to_series())
