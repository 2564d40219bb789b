"""What a column of strings holds, and the parts of a string that a rule may name."""

from typing import Literal, TypeAlias

import polars as pl

from sapwood.base.secrets import GUID
from sapwood.features.feature import Feature
from sapwood.rules.addresses import parse_addresses
from sapwood.rules.text import fold_case
from sapwood.stats.sampling import sampled

Content: TypeAlias = Literal["addresses", "identifiers", "text", "open categories", "categories"]

_JUDGED = 2_000  # values
_ENOUGH_ROWS = 20  # with fewer, values can be all different by chance
_NEARLY_ALL = 0.95
_OPEN_ENDED = 0.1  # the chance that the next row has a value never seen
_LONGEST_AFFIX = 3  # in words

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # scripts with no gaps between words
# A GUID is one token, or a part of it that has no digit would pass for a word.
_TOKEN = rf"{GUID}|{_UNSPACED}+|[\p{{L}}\p{{M}}\p{{N}}--{_UNSPACED}]+"
_SYMBOL = r"[[:punct:]]"
_OPERATOR = r"[!#$%&'*+;<>?^`|~{}]"  # unlike the punctuation of prose and paths
_TELLING_SYMBOL = r"[[:punct:]--[.,:#!?&@+()/_\-]]"  # times, addresses and prose have those alone
_TERM = rf"^(?:[-/]{{0,2}}\p{{L}}{{1,24}}|{_OPERATOR}{{1,2}})$"  # net, -rf, /c, &&
_WORD = r"^(?:[\p{L}\p{M}]{3,24}|\p{L}{4,24}(?:2|3|4|6|32|64|256)|[\p{L}--\p{ascii}]{2})$"
_NUMBERED = r"^(\p{L}{4,24})[015789]$"  # worker7 is one of the workers
_NUMBER = r"(?:^|\P{L})\p{N}|\p{N}{3}|\p{N}\p{L}+\p{N}"  # unlike the 32 of system32
_PART, _BREAK = r"[^\s\\/.@:=?&\"'<>{}\[\]();|]+", r"[\\/.@:]+"
_FUNCTION_WORDS = (
    "(?i-u)^(?:after|and|are|been|before|but|can|for|from|has|have|into|its|than|that|the|then"
    "|there|this|was|were|when|which|while|will|with|you|your|a|an|as|at|be|by|if|in|is|it"
    "|of|on|or|to)$"
)


def content_of(strings: pl.Series) -> Content:
    """Open categories repeat, but new ones keep coming: paths, user agents, command lines."""
    strings = strings.drop_nulls()
    counts = strings.unique_counts()
    some = sampled(strings, _JUDGED)
    if len(some) and _are_addresses(some):
        return "addresses"
    if len(strings) < _ENOUGH_ROWS or (counts == 1).sum() < _OPEN_ENDED * len(strings):
        return "categories"
    if len(counts) >= _NEARLY_ALL * len(strings):
        return "identifiers" if are_codes(some) else "text"
    is_prose = some.str.count_matches(r"\s+").to_numpy().mean() >= 3
    return "text" if is_prose and 2 * len(counts) >= len(strings) else "open categories"


def _are_addresses(strings: pl.Series) -> bool:
    least = 0.8 * len(strings)
    # One pattern rules out nearly every column, far sooner than parsing would.
    could_be = strings.str.contains(r"[0-9]\.[0-9]+\.[0-9]|::|(?::[0-9A-Fa-f]+){3}").sum() >= least
    return could_be and parse_addresses(strings).count() >= least


def are_codes(strings: pl.Series) -> bool:
    """Most have a digit, and either no word or always the same one, as `user-17` has."""
    strings = sampled(strings.drop_nulls(), _JUDGED)
    if 2 * strings.str.contains(r"\d").sum() < len(strings):
        return False
    strings = fold_case(strings)
    words = words_in(strings).explode().drop_nulls()
    if _recur(words, len(strings)):  # which spares a long text the search for phrases
        return False
    phrases = phrases_in(strings).explode().drop_nulls()
    spaced = phrases.filter(phrases.str.contains(" ", literal=True))
    return not _recur(pl.concat([words, spaced]), len(strings))


def _recur(parts: pl.Series, strings: int) -> bool:
    """Test whether several parts come again, and in at least half of so many strings."""
    counts = parts.unique_counts()
    recurring = counts.filter(counts > 1)
    return len(recurring) > 1 and 2 * recurring.sum() >= strings


def words_in(strings: pl.Series) -> pl.Series:
    r"""Each string's whole words, without numbers and identifiers.

    >>> words_in(pl.Series([r"C:\rundll32.exe for Job 77 a1f3 worker7"])).to_list()
    [['rundll32', 'exe', 'Job', 'worker']]
    """
    token = pl.element()
    is_word = token.str.contains(_WORD) & ~token.str.contains(_FUNCTION_WORDS)
    tokens = strings.str.extract_all(_TOKEN)
    tokens = tokens.list.eval(token.str.replace(_NUMBERED, "$1"))
    return tokens.list.filter(is_word).list.unique(maintain_order=True)


def punctuated_words_in(strings: pl.Series) -> pl.Series:
    """Each string's words with the symbols beside them, so that `.git/` is not found in "digit".

    >>> punctuated_words_in(pl.Series(["get /.git/x, or stop."])).to_list()
    [['.git', '/.git', 'git/', '.git/', '/.git/']]
    """
    piece = pl.element()
    is_word = piece.str.contains(_WORD) | piece.str.contains("^[A-Za-z]{2}$")
    word, symbols = pl.when(is_word).then(piece), pl.when(piece.str.contains(_SYMBOL)).then(piece)
    before, after = symbols.shift(1).str, symbols.shift(-1).str.head(1)
    led = [before.tail(count) + word for count in (1, 2)]
    forms = [*led, word + after, *(form + after for form in led)]
    # The punctuation of prose says nothing about its word.
    spaced = strings.str.replace_all(r"[,:.]( |$)", " ")
    pieces = spaced.str.extract_all(rf"{_TOKEN}|{_SYMBOL}+|\s+")
    found = pieces.list.eval(pl.concat(forms).drop_nulls())
    return found.list.unique(maintain_order=True)


def phrases_in(strings: pl.Series) -> pl.Series:
    """What no word can name: two terms in a row, a short one alone, symbols and escapes.

    >>> phrases_in(pl.Series(["curl -s ../a7%00 | sh"]))[0].to_list()
    ['curl -s', '| sh', ' -s ', ' | ', ' sh ', '../', '%00', '..', './', '%', '|']
    """
    text, piece = pl.first().str, pl.element()
    pieces = text.replace_all(r"[,:.]( |$)", "  ").str.split(" ")
    is_term = piece.str.contains(_TERM) & ~piece.str.contains(_FUNCTION_WORDS)
    terms = pieces.list.eval(pl.when(is_term).then(piece)).alias("terms")
    pair = f"{_UNSPACED}{{2}}|{_SYMBOL}{{2}}"
    phrases = pl.concat_list(
        pl.col("terms").list.eval(piece + " " + piece.shift(-1)),
        pl.col("terms").list.eval(" " + piece.filter(piece.str.len_chars() <= 2) + " "),
        text.extract_all(rf"\.\.[/\\]|%[0-9A-Fa-f]{{2}}|{_OPERATOR}{{2}}"),
        text.extract_all(pair),
        # Matches do not overlap, so the pairs at odd places need a second pass.
        text.replace_all(
            f"{_UNSPACED}({_UNSPACED}*)|{_SYMBOL}({_SYMBOL}*)", " $1$2"
        ).str.extract_all(pair),
        text.extract_all(_TELLING_SYMBOL),
    )
    texts = strings.alias("text").to_frame().with_columns(terms)
    return texts.select(phrases.list.drop_nulls().list.unique(maintain_order=True)).to_series()


def spelled_parts(pattern: Feature, strings: pl.Series) -> pl.Series:
    """For each string, the different parts that a rule on this pattern could name, as spelled."""
    if pattern.op != "contains":
        return affixes_of(strings, pattern.op)
    return phrases_in(strings) if pattern.phrases else words_in(strings)


def affixes_of(strings: pl.Series, op: str) -> pl.Series:
    """The first or the last parts of a path, a file name or a domain, with their separator.

    >>> affixes_of(pl.Series(["/usr/bin/run.sh"]), "ends with").to_list()
    [['.sh', '/run.sh', '/bin/run.sh']]
    """
    pattern = (
        f"^((?:{_BREAK})?(?:{_PART}{_BREAK}){{N}})"
        if op == "starts with"
        else f"((?:{_BREAK}{_PART}){{N}})$"
    )
    lengths = range(1, _LONGEST_AFFIX + 1)
    found = (pl.first().str.extract(pattern.replace("N", str(words))) for words in lengths)
    affixes = strings.alias("text").to_frame().select(pl.concat_list(found))
    return affixes.to_series().list.filter(~pl.element().str.contains(_NUMBER))
