"""What format 1 stored keeps opening. The files in format-1 are synthetic, and are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hetgraph as hg

STORED = Path(__file__).parent / "format-1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def workspace(tmp_path):
    return hg.Workspace(shutil.copytree(STORED / "workspace", tmp_path / "workspace"))


def test_the_workspace_opens_whole(workspace):
    assert workspace.info() == EXPECTED["info"]
    assert workspace.graph().edge_frame("RATED").values.tolist() == EXPECTED["ratings"]
    assert not workspace.build_relations(*EXPECTED["info"]["relations"])["changed"].any()


@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_each_model_predicts_and_explains(workspace, name):
    model = workspace.model(name)
    np.testing.assert_allclose(model.predict(*EXPECTED["pairs"]), EXPECTED["predictions"][name], rtol=1e-3, atol=1e-4)
    assert len(model.recommend("1", k=2, explain=True)) == 2


def test_the_export_opens_whole(workspace):
    export = hg.read_export(STORED / "export")
    assert export.graph == workspace.graph()
    assert list(export) == list(EXPECTED["info"]["relations"])
    assert export["social"].to_frame().equals(workspace.relation("social").to_frame())
