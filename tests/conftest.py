import contextvars
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import matplotlib
import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import sapwood
from sapwood.cli.app import main

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker, and so their fixtures. So do all that share a server."""
    for item in items:
        needs = " ".join([item.name, *item.fixturenames]).replace("scale.md", "spark")
        server = next((name for name in ("spark", "postgres") if name in needs), None)
        item.add_marker(pytest.mark.xdist_group(server or item.path.stem))


def unavailable(reason):
    """CI installs every program, so there a skip would hide a broken set-up."""
    (pytest.fail if os.environ.get("SAPWOOD_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def public():
    if "SAPWOOD_DATA" not in os.environ:
        pytest.skip("set SAPWOOD_DATA to the folder of public data")
    return Path(os.environ["SAPWOOD_DATA"])


@pytest.fixture(scope="session")
def flows_path():
    return ROOT / "examples" / "flows.csv"


@pytest.fixture(scope="session")
def flows(flows_path):
    return pl.read_csv(flows_path, try_parse_dates=True)


@pytest.fixture(scope="session")
def explained(flows):
    return sapwood.explain(flows, "alert", id="flow_id", check="kind")


@pytest.fixture(scope="session")
def postgres():
    if "SAPWOOD_POSTGRES" not in os.environ:
        unavailable("set SAPWOOD_POSTGRES to a PostgreSQL connection string")
    import psycopg

    with psycopg.connect(os.environ["SAPWOOD_POSTGRES"], autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executors, each a process of its own. The odd time zone must change nothing."""
    try:
        import pyspark
    except ImportError:
        unavailable("install the extra `spark`")
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        unavailable("Spark needs Java 17 or later")
    os.environ.update(
        SPARK_HOME=pyspark.__path__[0], SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable
    )
    config = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Asia/Kathmandu",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
    session = builder.config(map=config).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        unavailable("install Chromium")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `sapwood` with these arguments, in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sapwood", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            contextvars.copy_context().run(main)
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="rows.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def processes():
    return pl.read_csv(ROOT / "examples" / "processes.csv", try_parse_dates=True)
