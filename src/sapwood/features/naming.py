"""What a column's name says about it."""

import re

ID = {"id", "uid"}
CODE = {*ID, "code", "type", "zip", "postcode", "zipcode", "pid"}
SERIAL = {"id", "uid", "index", "idx", "row", "rowid", "key", "no", "number", "unnamed"}
TIME = {"ts", "time", "timestamp", "date", "datetime", "epoch", "unix", "at", "created"}
PORT = {"port", "sport", "spt", "srcport", "dport", "dpt", "dstport"}
STATUS = {"status", "statuscode", "rcode", "errno"}
FINGERPRINT = {"agent", "useragent", "ua", "ja", "hash", "fingerprint", "hassh"}  # "ja" is of ja3
SOURCE = {"src", "source", "orig", "client", "sport", "spt", "srcport"}
AMOUNT = {
    *("bytes", "bits", "packets", "pkts", "size", "length", "len", "count", "total"),
    *("duration", "seconds", "ms", "age", "amount", "price", "quantity"),
}
ENTITY = {
    *("host", "hostname", "computer", "machine", "node", "device", "server", "sensor", "terminal"),
    *("user", "username", "account", "customer", "session", "run", "campaign", "guid", "uuid"),
    *("uid", "pid"),
}


def name_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def names_a_port(name: str) -> bool:
    """`dst_port` does, and so does Zeek's `id.resp_p`."""
    return mentions(name, PORT) or name_words(name)[-2:] in (["orig", "p"], ["resp", "p"])


def mentions(name: str, words: set[str]) -> bool:
    return not words.isdisjoint(name_words(name))


def ends_in(name: str, words: set[str]) -> bool:
    return not words.isdisjoint(name_words(name)[-1:])


def names_a_process(name: str) -> bool:
    """`pid` and `ParentProcessId` do. Their numbers are handed out anew all the time."""
    words = name_words(name)
    return words[-1:] in (["pid"], ["ppid"]) or words[-2:] in (["process", "id"], ["thread", "id"])


def names_an_entity(name: str) -> bool:
    """`host` and `CUSTOMER_ID` do, but `user_agent` and `EventID` do not."""
    words = [word for word in name_words(name) if word not in ("id", "name")]
    return bool(words) and words[-1] in ENTITY
