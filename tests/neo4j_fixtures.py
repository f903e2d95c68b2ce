"""One real Neo4j server for each test process, and headless Chromium.

HETGRAPH_TEST_NEO4J picks its version. Where it cannot start, its tests skip and say why; with CI set they fail.
"""

import importlib
import os
import shutil
from urllib.parse import urlsplit

import pytest

from hetgraph.base.errors import HetgraphError

# These servers end before Java's optimising compiler pays for itself.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


def unavailable(reason):
    """Skip for want of a program. In CI, where everything is installed, that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def needed(module):
    """Import an optional library, without which the test cannot run."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return unavailable(f"{module} is not installed")


def started(home, **options):
    """A running server with a 1 GB heap, which the caller must stop."""
    from hetgraph.neo4j.server.local import LocalServer

    server = LocalServer(home, **{"version": os.environ.get("HETGRAPH_TEST_NEO4J") or None, "heap": "1g", **options})
    try:
        return server.start()
    except HetgraphError as error:
        reason = f"Neo4j cannot start here: {error}"
    return unavailable(reason)


@pytest.fixture(scope="session")
def neo4j_session_server(tmp_path_factory):
    """The session's LocalServer, as the last test left it. Its folder is the `neo4j` of an otherwise empty one."""
    server = started(tmp_path_factory.mktemp("server") / "café données" / "neo4j")
    yield server
    server.stop()


@pytest.fixture
def neo4j_server(neo4j_session_server):
    """The session's LocalServer, running even if an earlier test killed it. It holds what earlier tests wrote."""
    return neo4j_session_server.start()


@pytest.fixture
def empty_neo4j(neo4j_server, monkeypatch):
    """The session's LocalServer with no data, constraints or indexes, and its credentials in the environment."""
    from neo4j import GraphDatabase

    with GraphDatabase.driver(neo4j_server.uri, auth=neo4j_server.auth) as driver, driver.session() as session:
        session.run("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS").consume()
        session.run("MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS").consume()
        for name in session.run("SHOW CONSTRAINTS YIELD name").value():
            session.run("DROP CONSTRAINT $name", name=name).consume()
        for name in session.run("SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' RETURN name").value():
            session.run("DROP INDEX $name", name=name).consume()
    monkeypatch.setenv("NEO4J_USERNAME", neo4j_server.username)
    monkeypatch.setenv("NEO4J_PASSWORD", neo4j_server.password)
    monkeypatch.delenv("NEO4J_DATABASE", raising=False)
    return neo4j_server


@pytest.fixture
def database(empty_neo4j):
    """A workspace's `Database` on the empty server."""
    from tests.databases import opened

    with opened(empty_neo4j) as database:
        yield database


@pytest.fixture
def tab():
    """A page, and the requests that it tried to send off this machine, which are stopped."""
    playwright = needed("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        unavailable("there is no Chromium on the PATH")
    outside = []

    def guard(route):
        if urlsplit(route.request.url).hostname == "127.0.0.1":
            route.continue_()
        else:
            outside.append(route.request.url)
            route.abort()

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        page.set_default_timeout(60_000)
        page.context.route("**/*", guard)
        yield page, outside
        browser.close()
