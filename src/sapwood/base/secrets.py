"""Identifiers and secrets in strings. A rule that quoted one would leak it, and not hold again."""

import polars as pl

_GAP = "\n"  # no word, phrase or affix spans it

_GUID = r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
# What comes before a secret, however plain that looks: a header, an option, a field, a URL's user.
_SECRET_NAME = r"(?:password|passwd|secret|token|api[_-]?key)"
_ANNOUNCED = (
    rf"""((?i-u:\bbearer|authorization: basic|--?{_SECRET_NAME}) ["']?|(?i-u:{_SECRET_NAME})"""
    r"""(?:=["']?|": ?"))[^\s"'&;]+|(://[^\s/:@]+:)[^\s/@]+@"""
)
_TOKEN = r"[0-9A-Za-z][0-9A-Za-z!#$*+@^]{6,}[0-9A-Za-z]"
# Places where a word or a name would seldom go on as the token does.
_BREAKS = ("[A-Za-z][0-9]", "[0-9][A-Za-z]", "[a-z][A-Z]", "(?i-u)[b-df-hj-np-tv-xz]{4}")
_FEWEST_BREAKS, _LEAST_BREAK_SHARE = 3, 0.2
_LONG_NUMBER = "[0-9]{12}"  # as a card's or an account's is
_CAPITALISED_WORD = "[A-Z][a-z]{2,}"
_READABLE = r"^(?:0x[0-9A-Fa-f]{1,16}|[0-9a-z.-]+\.[a-z]{2,24})$"  # a code or a mask; a domain


def without_secrets(strings: pl.Series) -> pl.Series:
    r"""The strings with a line break in place of each identifier, token or password.

    >>> without_secrets(pl.Series(["db -u ann -pX9kL2qZ7 GetS3ObjectV2 token=abc"])).to_list()
    ['db -u ann -\n GetS3ObjectV2 token=\n']
    """
    masked = strings.str.replace_all(f"{_ANNOUNCED}|{_GUID}", "${1}${2}" + _GAP)
    tokens = masked.str.extract_all(_TOKEN).explode().drop_nulls().unique()
    if len(random := tokens.filter(_look_random(tokens))):
        longest_first = random.gather(random.str.len_bytes().arg_sort(descending=True))
        masked = masked.str.replace_many(longest_first.to_list(), [_GAP], leftmost=True)
    return strings.zip_with(strings.str.contains(_READABLE).fill_null(True), masked)


def _look_random(tokens: pl.Series) -> pl.Series:
    token = pl.first().str
    breaks, length = pl.sum_horizontal(map(token.count_matches, _BREAKS)), token.len_bytes()
    is_broken = (breaks >= _FEWEST_BREAKS) & (breaks >= _LEAST_BREAK_SHARE * length)
    is_name = 3 * token.replace_all(_CAPITALISED_WORD, "").str.len_bytes() < length + 3
    is_code = token.contains("^0x[0-9A-Fa-f]{8}$")
    is_random = (is_broken & ~is_name & ~is_code) | token.contains(_LONG_NUMBER)
    return tokens.to_frame().select(is_random).to_series()
