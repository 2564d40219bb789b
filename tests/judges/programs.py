"""Runs the programs that `.ci/judges` installs."""

import json
import os
import pwd
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from conftest import unavailable

HERE = Path(__file__).parent
_LOGGING = "appender.a.type = Console\nappender.a.name = a\nrootLogger.appenderRef.a.ref = a\n"
_JAVA = [
    *("-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
    "-javaagent:agent/opensearch-agent.jar",
]


def installed(name):
    if "SAPWOOD_JUDGES" not in os.environ:
        unavailable(f"for the judge {name}, run `.ci/judges FOLDER` and set SAPWOOD_JUDGES=FOLDER")
    return Path(os.environ["SAPWOOD_JUDGES"]).absolute() / name


def _ask(command, question, **environment):
    done = subprocess.run(
        command,
        input=json.dumps(question),
        capture_output=True,
        text=True,
        env=os.environ | environment,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def kusto_parser(question):
    modules = installed("kusto") / "node_modules"
    return _ask(["node", HERE / "parse_kusto.js"], question, NODE_PATH=str(modules))


def esql_parser(question):
    return _ask([installed("esql") / "bin" / "python", "-I", HERE / "parse_esql.py"], question)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def opensearch():
    """One node on the loopback. Gives a function that sends it a request."""
    prefix, port = installed("opensearch"), _free_port()
    nobody = pwd.getpwnam("nobody")  # it refuses to run as root
    unprivileged = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    account = unprivileged if os.geteuid() == 0 else {}

    def request(method, path, *lines):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        body = "".join(json.dumps(line) + "\n" for line in lines) or None
        connection.request(method, path, body, {"Content-Type": "application/json"})
        return json.load(connection.getresponse())

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = {
            "network.host": "127.0.0.1",
            "discovery.type": "single-node",
            "http.port": port,
            "transport.port": _free_port(),
            "path.data": str(folder / "data"),
            "path.logs": str(folder / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (folder / "opensearch.yml").write_text(json.dumps(settings))
        (folder / "jvm.options").write_text("\n".join(_JAVA))
        (folder / "log4j2.properties").write_text(_LOGGING)
        if account:
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
            "OPENSEARCH_PATH_CONF": name,
            "OPENSEARCH_TMPDIR": name,
        }
        with (folder / "output").open("w") as output:
            server = subprocess.Popen(
                [prefix / "bin" / "opensearch"],
                env=environment,
                cwd=folder,
                stdout=output,
                stderr=output,
                **account,
            )
        try:
            _await(server, request, folder / "output")
            yield request
        finally:
            server.kill()
            server.wait()


def _await(server, request, output):
    deadline = time.monotonic() + 240
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            if request("GET", "/_cluster/health").get("status") == "green":
                return
        time.sleep(0.5)
    raise AssertionError(f"OpenSearch did not start:\n{output.read_text()[-3000:]}")
