"""Made-up lines in the layouts of real systems, and what their fields should be.

Each has a template for `str.format`, in which `t` is a time, `n` counts the lines and `ip` is an
address. The values are those of the first line, which was written at `START`.
"""

# ruff: noqa: E501, ISC004

from datetime import UTC, datetime, timedelta, timezone

import polars as pl

from sapwood.base.table import Column, Table
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import find_fields

START = datetime(2024, 3, 14, 22, 5, 9)
YEARLESS = START.replace(year=2252)  # a placeholder
IP = "10.0.0.1"
MILLIS = START + timedelta(milliseconds=120)


def at(time, hours=0):
    return time.replace(tzinfo=timezone(timedelta(hours=hours)) if hours else UTC)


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
        {
            "time": at(MILLIS, 2),
            "host": "db",
            "program": "sudo",
            "TTY": "pts/1",
            "PWD": "/my files",
        },
    ),
    "syslog 5424": (
        '<165>1 {t:%FT%T}.120Z a.example app - ID47 [x@32473 iut="{n}" note="a \\"b\\" c=d"] up {ip}',
        {"time": at(MILLIS), "host": "a.example", "program": "app", "msgid": "ID47", "severity": 5}
        | {"facility": 20, "iut": 1, "note": 'a "b" c=d', "message": f"up {IP}", "address": IP},
    ),
    "common access log": (
        '{ip} - ann [{t:%d/%b/%Y:%T} -0700] "GET /a b?x={n} HTTP/1.1" 404 -',
        {"time": at(START, -7), "address": IP, "user": "ann", "method": "GET", "path": "/a b?x=1"}
        | {"protocol": "HTTP/1.1", "status": 404, "bytes": None},
    ),
    "combined access log": (
        'a.example:80 {ip} - - [{t:%d/%b/%Y:%T} +0000] "\\x16\\x03" 400 {n} "-" "Bot \\"1\\"" '
        '0.{n}5 "-" rt=0.{n}',
        {"site": "a.example:80", "user": None, "path": "\\x16\\x03", "bytes": 1}
        | {"referrer": None, "agent": 'Bot \\"1\\"', "extra_1": 0.15, "rt": 0.1},
    ),
    "access log in syslog": (
        '{t:%b %e %T} lb nginx: {ip} - - [{t:%d/%b/%Y:%T} +0000] "GET / HTTP/2.0" 200 {n} "-" "x"',
        {"time": YEARLESS, "time_2": at(START), "host": "lb", "status": 200, "address": IP},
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
        {"time": at(START), "level": "warn", "msg": 'said "x" user=root', "user": "ann"}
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
        {"time": at(START), "level": "INFO", "message": "up 1"},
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
        "{t:%F %T}.120 UTC [{n}] LOG:  duration: {n}.5 ms",
        {"time": at(MILLIS), "level": "LOG", "duration": 1.5},
    ),
    "glog": (
        "E{t:%m%d %T}.120000       1 pods.go:{n}] no node",
        {"time": MILLIS.replace(year=2252), "level": "E", "message": "no node"},
    ),
    "android": (
        "{t:%m-%d %T}.120  1702  239{n} W Power: I am awake",
        {"time": MILLIS.replace(year=2252), "level": "W", "message": "Power: I am awake"},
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
        {"time": START, "address": IP, "outside_port": 41},
    ),
    "haproxy": (
        "{t:%b %e %T} lb haproxy[8]: {ip}:500{n} [{t:%d/%b/%Y:%T}.120] www~ shop/app{n} 0/0/-{n}/{n}5 "
        '50{n} {n}99 - - {{a b|c}} "GET /{n} HTTP/1.1"',
        {"address": IP, "field_1_port": 5001, "field_2": MILLIS, "field_4": "shop/app1"}
        | {"field_5_3": -1, "field_5_4": 15, "field_6": 501, "field_11": "GET /1 HTTP/1.1"},
    ),
    "values after words": (
        '{t:%F %T} INFO sent {n}00 bytes in {n}2ms from {ip} port 4{n} to 2001:db8::{n} port 8{n} "sent 7"',
        {
            "sent": 100,
            "bytes_in": 0.012,
            "address": IP,
            "to": "2001:db8::1",
            "port": 41,
            "port_2": 81,
        },
    ),
    "values after words that vary": (
        "{t:%F %T} [{n}7]: db=shop,client={ip} INFO has served /a/b{n} 20{n} and then rested",
        {"source_1": 17, "db": "shop", "client": IP, "field_4": 201},
    ),
    "words after a value": (
        "ts={t:%FT%T} n={n} msg=login failed twice user=ann",
        {"msg": "login failed twice", "user": "ann"},
    ),
    "single quotes": (
        "{t:%F %T} INFO login user='ann {n}' src={ip} ok=1",
        {"user": "ann 1", "src": IP},
    ),
    "a message in a value": (
        '{{"at": "{t:%FT%T}+05:30", "peer": "{ip}:8{n}", "log": "{t:%F %T} WARN took {n}0 ms"}}',
        {"at": at(START, 5.5), "peer.address": IP, "peer.port": 81, "log.took": 10},
    ),
    "json with lists of pairs": (
        '{{"Id": {n}, "Set": [{{"Value": "{{a}} {n}", "Name": "To.x"}}, {{"Size": {n}}}, '
        '{{"Name": "Role", "Old": "a", "New": "b"}}]}}',
        {"Set.To.x": "{a} 1", "Set.Size": 1, "Set.Role.New": "b"},
    ),
    "windows xml": (
        "<Event xmlns='x'><EventID Q='1'>462{n}</EventID><TimeCreated SystemTime='{t:%FT%T}.1200000Z'/>"
        '<Data Name="Cmd">a &amp;lt; &quot;b&quot;</Data><Data Name="No"/></Event>',
        {"EventID": 4621, "TimeCreated.SystemTime": at(MILLIS), "Cmd": 'a &lt; "b"'},
    ),
    "cef as rsyslog writes it": (
        "{t:%b %e %T} fw CEF: 0|Acme|Wall|1|2|Scan|3|msg=a threat dpt={n}",
        {"host": "fw", "msg": "a threat"},
    ),
    "cef with an id like a time": (
        "CEF:0|Acme|Wall|1|2|Scan|3|externalId=15000000{n}0 rt={t:%b %d %Y %T} dpt={n}",
        {"time": START},
    ),
    "leef 2": (
        "LEEF:2.0|Acme|Wall|1|login|x5E|src={ip}^cat=a b=c^devTime={unix}120",
        {"src": IP, "cat": "a b=c", "time": MILLIS},
    ),
    "escapes of RFC 5424": (
        '<34>1 {t:%FT%T}-03:30 h app 1 - [x@1 path="a[{n}\\]"] hi',
        {"path": "a[1]", "time": at(START, -3.5)},
    ),
    "access log behind a proxy": (
        '{ip}, 10.9.9.9 - john [{t:%d/%b/%Y:%T} +0000] "GET / HTTP/1.1" 401 {n}',
        {"address": IP, "user": "john", "status": 401},
    ),
    "snort": (
        "{t:%m/%d-%T}.000000  [**] [1:{n}:1] SCAN [**] {ip}:1 -> 10.9.9.9:2",
        {"time": YEARLESS},
    ),
}


def written(template, times=None):
    times = times or [START + timedelta(minutes=50 * step) for step in range(12)]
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
