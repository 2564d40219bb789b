"""Finds the texts that echo a secret column, as `login attempt [ann/tulip7]` does a password."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from sapwood.base.secrets import Guard, may_name_a_secret
from sapwood.engines.population import Population
from sapwood.stats.sampling import sampled

_JUDGED_ROWS = 1_000
_SHORTEST = 6  # characters; a shorter secret is in many texts by chance
_FEWEST_SECRETS = 3


def with_echoes(guard: Guard, rows: Population) -> Guard:
    """Teach the guard where other columns repeat the secrets that a column names."""
    texts = [name for name, column in rows.columns.items() if column.kind == "text"]
    if not any(map(may_name_a_secret, texts)):  # which spares an engine a pass over its rows
        return guard
    return with_echoes_among(guard, rows.glance().cells)


def with_echoes_among(guard: Guard, cells: Mapping[str, pl.Series]) -> Guard:
    """Do the same from cells that are at hand, which need not have been typed."""
    texts = [name for name, values in cells.items() if values.dtype == pl.String]
    secrets = [name for name in texts if guard.is_secret(name, cells[name])]
    others = [name for name in texts if name not in secrets]
    echoes = list(guard.echoes)
    for source in secrets:
        places = sampled((cells[source].str.len_chars() >= _SHORTEST).arg_true(), _JUDGED_ROWS)
        for name in others:
            shown = guard.masked(name, cells[name].gather(places))
            if pattern := _lead_up(shown, cells[source].gather(places)):
                echoes.append((name, pattern))
    return replace(guard, echoes=tuple(dict.fromkeys(echoes)))


def _lead_up(texts: pl.Series, secrets: pl.Series) -> str | None:
    r"""Give a pattern for what comes before the secret, if most of the texts hold their row's.

    It goes by the texts' first word and the mark before the secret, so that it fits later rows too.

    >>> secrets = pl.Series(["tulip7", "crocus", "dahlia"])
    >>> _lead_up("login as " + pl.Series(["al/", "bo/", "al/"]) + secrets, secrets)
    'login.*?/'
    """
    pairs = pl.DataFrame({"text": texts, "secret": secrets}).drop_nulls()
    text, secret = pl.col("text").str, pl.col("secret")
    holding = pairs.filter(text.contains(secret, literal=True))
    if 2 * holding.height <= pairs.height or holding["secret"].n_unique() < _FEWEST_SECRETS:
        return None
    before = holding.select(text.split(secret).list.first()).to_series()
    word, mark = before.str.extract(r"^(\p{L}+)."), before.str.tail(1)
    return f"{_if_shared(word)}.*?{_if_shared(mark)}"


def _if_shared(parts: pl.Series) -> str:
    """Where the texts differ in a part, nothing is asked of it, and so more of them is masked."""
    return pl.escape_regex(parts[0] or "") if parts.n_unique() == 1 else ""
