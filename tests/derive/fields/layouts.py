"""Made-up lines in the layouts of real systems, and what their fields should be.

Each has a template for `str.format`, in which `t` is a time, `n` counts the lines and `ip` is an
address. The values are those of the first line, which was written at `START`.
"""

# ruff: noqa: E501, ISC004

from datetime import datetime, timedelta

import polars as pl

from sapwood.base.table import Column, Table
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import find_fields

START = datetime(2024, 3, 14, 22, 5, 9)
YEARLESS = START.replace(year=2000)
IP = "10.0.0.1"
MILLIS = START + timedelta(milliseconds=120)

LAYOUTS = {
    "syslog 3164": (
        "{t:%b %e %T} web-1 sshd[{n}00]: Failed password for root from {ip} port 22 ssh2",
        {"time": YEARLESS, "host": "web-1", "program": "sshd", "pid": 100, "address": IP}
        | {"message": f"Failed password for root from {IP} port 22 ssh2"},
    ),
    "syslog with a priority": (
        "<34>{t:%b %e %T} web-1 su(pam_unix): failure; uid={n} ruser= (by=0) rhost=a.example  user=root",
        {"facility": 4, "severity": 2, "program": "su(pam_unix)", "uid": 1, "by": 0}
        | {"rhost": "a.example", "user": "root"},
    ),
    "rsyslog": (
        "{t:%FT%T}.120000+02:00 db sudo:   ann : TTY=pts/{n} ; PWD=/my files ; COMMAND=/bin/ls -l",
        {"time": MILLIS, "host": "db", "program": "sudo", "TTY": "pts/1", "PWD": "/my files"},
    ),
    "syslog 5424": (
        '<165>1 {t:%FT%T}.120Z a.example app - ID47 [x@32473 iut="{n}" note="a \\"b\\" c=d"] up {ip}',
        {"time": MILLIS, "host": "a.example", "program": "app", "msgid": "ID47", "severity": 5}
        | {"facility": 20, "iut": 1, "note": 'a "b" c=d', "message": f"up {IP}", "address": IP},
    ),
    "common access log": (
        '{ip} - ann [{t:%d/%b/%Y:%T} -0700] "GET /a b?x={n} HTTP/1.1" 404 -',
        {"time": START, "address": IP, "user": "ann", "method": "GET", "path": "/a b?x=1"}
        | {"protocol": "HTTP/1.1", "status": 404, "bytes": None},
    ),
    "combined access log": (
        'a.example:80 {ip} - - [{t:%d/%b/%Y:%T} +0000] "\\x16\\x03" 400 {n} "-" "Bot \\"1\\"" '
        '0.25 "-" rt=0.{n}',
        {"site": "a.example:80", "user": None, "path": "\\x16\\x03", "bytes": 1}
        | {"referrer": None, "agent": 'Bot \\"1\\"', "extra_1": 0.25, "rt": 0.1},
    ),
    "access log in syslog": (
        '{t:%b %e %T} lb nginx: {ip} - - [{t:%d/%b/%Y:%T} +0000] "GET / HTTP/2.0" 200 {n} "-" "x"',
        {"time": YEARLESS, "time_2": START, "host": "lb", "status": 200, "address": IP},
    ),
    "cef": (
        "CEF:0|Acme|Wall\\|2|1.0|100|Port scan|7|src={ip} msg=a b\\=c  spt={n} cs1= act=deny all",
        {"product": "Wall|2", "signature": "100", "name": "Port scan", "severity": 7, "src": IP}
        | {"msg": "a b=c", "spt": 1, "cs1": None, "act": "deny all"},
    ),
    "cef in syslog": (
        "{t:%b %d %T} fw CEF:0|Acme|Wall|1|2|Scan|High|dst={ip} dpt={n}",
        {"time": YEARLESS, "host": "fw", "severity": "High", "dst": IP, "dpt": 1},
    ),
    "cef with its own time": (
        "CEF:0|Acme|Wall|1|2|Scan|3|rt={unix}120 dpt={n}",
        {"time": MILLIS},
    ),
    "leef": (
        "LEEF:1.0|Acme|Wall|1|login|src={ip}\tusrName=Ann Lee\tcount={n}\tcat=bad login",
        {"signature": "login", "src": IP, "usrName": "Ann Lee", "count": 1, "cat": "bad login"},
    ),
    "logfmt": (
        'ts={t:%FT%T}Z level=warn msg="said \\"x\\" user=root" user=ann took={n}2ms ok=true id=007',
        {"time": START, "level": "warn", "msg": 'said "x" user=root', "user": "ann"}
        | {"took": 0.012, "ok": True, "id": "007"},
    ),
    "auditd": (
        'type=USER_AUTH msg=audit({unix}.120:{n}): pid={n} uid=0 msg=\'op=PAM:auth acct="root" '
        "addr={ip} res=failed'",
        {"time": MILLIS, "type": "USER_AUTH", "acct": "root", "addr": IP, "res": "failed"},
    ),
    "iptables": (
        "{t:%b %e %T} gw kernel: [1.5] [UFW BLOCK] IN=eth0 OUT= SRC={ip} LEN=6{n} DF DPT=22 LEN=4",
        {"IN": "eth0", "SRC": IP, "LEN": 61, "DPT": 22},
    ),
    "fortigate": (
        '<189>date={t:%F} time={t:%T} devname="FG 1" srcip={ip} action="deny" sentbyte={n}',
        {"time": START, "devname": "FG 1", "srcip": IP, "action": "deny", "sentbyte": 1},
    ),
    "postfix": (
        "{t:%b %e %T} mx postfix/smtp[9]: 4F2: to=<a@b.example>, delay=0.{n}, status=sent (250 ok)",
        {"program": "postfix/smtp", "to": "<a@b.example>", "delay": 0.1, "status": "sent"},
    ),
    "json": (
        '{{"At": "{t:%FT%T}", "n": {n}, "size": "1{n}", "ok": false, "who": {{"name": "a\\/\\u00e9"}}, '
        '"tags": ["x", 2], "set": [{{"k": "v w"}}], "a.b": 0.5}}',
        {"At": START, "n": 1, "size": 11, "ok": False, "who.name": "a/é", "tags": ["x", "2"]}
        | {"set": '[{"k":"v w"}]', "a.b": 0.5},
    ),
    "json in syslog": (
        '{t:%b %e %T} h app[1]: {{"user": "u{n}", "ms": {n}}}',
        {"time": YEARLESS, "user": "u1", "ms": 1},
    ),
    "log4j": (
        "{t:%F %T},120 ERROR [pool {n}] a.b.C: lost /{ip}:80",
        {"time": MILLIS, "level": "ERROR", "address": IP}
        | {"message": f"[pool 1] a.b.C: lost /{IP}:80"},
    ),
    "python": (
        "{t:%F %T},120 - app.db - WARNING - slow, see INFO {n}",
        {"level": "WARNING", "source": "app.db", "message": "slow, see INFO 1"},
    ),
    "python with no time": ("INFO:app:got {n}", {"level": "INFO", "message": "app:got 1"}),
    "coloured": (
        "\x1b[2m{t:%FT%T}Z\x1b[0m \x1b[32mINFO\x1b[0m up {n}",
        {"time": START, "level": "INFO", "message": "up 1"},
    ),
    "no day": ("{t:%T}.120 [main] WARN a.B - up {n}", {"hour": 22, "level": "WARN"}),
    "level first": ("[WARN] {t:%Y/%m/%d %T} disk {n}", {"time": START, "level": "WARN"}),
    "apache errors": (
        "[{t:%a %b %d %T}.120000 {t:%Y}] [core:error] [pid {n}] [client {ip}:5] no file",
        {"time": MILLIS, "level": "error", "address": IP},
    ),
    "nginx errors": (
        "{t:%Y/%m/%d %T} [crit] 7#0: *{n} open() failed, client: 2001:db8::{n}, server: a",
        {"time": START, "level": "crit", "address": "2001:db8::1"},
    ),
    "postgresql": (
        "{t:%F %T}.120 UTC [{n}] LOG:  duration: 3 ms",
        {"time": MILLIS, "level": "LOG"},
    ),
    "glog": (
        "E{t:%m%d %T}.120000       1 pods.go:{n}] no node",
        {"time": MILLIS.replace(year=2000), "level": "E", "message": "no node"},
    ),
    "android": (
        "{t:%m-%d %T}.120  1702  239{n} W Power: I am awake",
        {"time": MILLIS.replace(year=2000), "level": "W", "message": "Power: I am awake"},
    ),
    "java logging": ("{t:%b %d, %Y %-I:%M:%S %p} a.B run SEVERE: no {n}", {"time": START}),
    "tomcat": ("{t:%d-%b-%Y %T}.120 INFO [main] up {n}", {"time": MILLIS, "level": "INFO"}),
    "redis": ("1:M {t:%d %b %Y %T}.120 * saved {n}", {"time": MILLIS}),
    "windows": ("{t:%F %T}, Info      CBS    Loaded {n}", {"time": START, "level": "Info"}),
    "american": ("{t:%-m/%-d/%Y %-I:%M:%S %p} started job {n}", {"time": START}),
    "european": ("{t:%d.%m.%Y %T} started job {n}", {"time": START}),
    "two-digit year": ("{t:%y/%m/%d %T} INFO a.B: task {n}", {"time": START}),
    "digits only": ("{t:%y%m%d %H%M%S} 14{n} INFO dfs.A: block", {"time": START, "level": "INFO"}),
    "unpadded": ("{t:%Y%m%d-%-H:%-M:%-S}:120|Step|300|steps {n}", {"time": MILLIS}),
    "month and day": ("[{t:%m.%d %T}] a.exe - b.example:80 open {n}", {"time": YEARLESS}),
    "a file's name first": (
        "api.log.1.2023-01-02_13:53:08 {t:%F %T}.120 25{n} INFO api.server [req-1] {ip} status: 200",
        {"time": MILLIS, "level": "INFO", "address": IP},
    ),
    "a unix time and then syslog": (
        "- 1131566461 2005.11.09 dn{n} {t:%b %-d %T} dn{n}/dn{n} crond[29]: session closed",
        {"time": YEARLESS, "program": "crond"},
    ),
    "a unix time later": (
        "13468{n} node-2 action start {unix} 1 boot (command 2)",
        {"time": START},
    ),
    "squid": ("{unix}.120    18{n} {ip} TCP_MISS/200 411 GET http://a/", {"time": MILLIS}),
    "cisco": (
        "{t:%b %d %Y %T} fw : %ASA-4-106023: Deny tcp src outside:{ip}/4{n} dst inside:10.9.9.9/22",
        {"time": START, "address": IP},
    ),
    "snort": (
        "{t:%m/%d-%T}.000000  [**] [1:{n}:1] SCAN [**] {ip}:1 -> 10.9.9.9:2",
        {"time": YEARLESS},
    ),
}


def written(template, times=None):
    times = times or [START + timedelta(minutes=50 * at) for at in range(12)]
    return [
        template.format(
            t=t, n=n, ip=f"10.0.0.{n}", unix=(t - datetime(1970, 1, 1)) // timedelta(0, 1)
        )
        for n, t in enumerate(times, 1)
    ]


def table_of(lines):
    return Table({"line": pl.Series("", lines, pl.String)}, {"line": Column("text")}, len(lines))


def fields_of(lines, found_in=None, notes=None):
    """The lines' fields by their short names, as they were defined on these or on other lines."""
    fields = find_fields(table_of(found_in or lines))
    table = with_fields(table_of(lines), fields, [] if notes is None else notes)
    return {name.removeprefix("line."): table.cells[name].to_list() for name in fields}
