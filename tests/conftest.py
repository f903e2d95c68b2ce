import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = ["tests.neo4j_fixtures"]

DATA = Path(os.environ.get("HETGRAPH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of public datasets, which may not be committed."""
    if not DATA.is_dir():
        pytest.skip("the public datasets are absent: set HETGRAPH_TEST_DATA to their folder")
    return DATA


@pytest.fixture(scope="session")
def sample():
    from hetgraph.readers import read

    return read("sample")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder, and check its exit code."""
    from typer.testing import CliRunner

    from hetgraph.cli.app import app

    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
