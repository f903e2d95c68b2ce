"""The main job with the graph in a real Neo4j."""

import json
from pathlib import Path

import pandas as pd

import hetgraph as hg
from tests.graphs import random_graph


def test_the_whole_job_gives_what_it_gives_without_a_server(cli, empty_neo4j):
    inside, outside = (
        json.loads(cli("run", "sample", "--model", "mfrs", "--json", *where).stdout)
        for where in (["--neo4j", empty_neo4j.uri], ["-w", "files"])
    )
    assert inside["recommendations"] == outside["recommendations"]
    assert [row["rmse"] for row in inside["accuracy"]] == [row["rmse"] for row in outside["accuracy"]]
    assert [row["written"] for row in inside["relations"]] == [row["edges"] for row in outside["relations"]]
    assert not any(empty_neo4j.password.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_held_out_data_moves_no_prediction_after_relations_were_written(empty_neo4j, tmp_path):
    graph, workspace = random_graph(1, users=30, items=25, tags=6), hg.Workspace(tmp_path / "workspace")
    workspace.load(graph, neo4j=empty_neo4j.uri)
    test = hg.splits.hold_out(graph).test
    pairs = list(zip(graph.nodes["User"].id_of(test.rows), graph.nodes["Item"].id_of(test.columns), strict=True))

    def predictions():
        assert workspace.build_relations()["written"].any()
        workspace.evaluate(["mfrs", "ic-us-pmf", "graph-pmf"], split="hold-out", output=tmp_path / "results")
        return pd.read_csv(tmp_path / "results" / "predictions.csv")

    before = predictions()
    workspace.cypher(
        """UNWIND $pairs AS pair
        MATCH (user:User {id: pair[0]})-[rated:RATED]->(item:Item {id: pair[1]}), (tag:Tag {id: '2'})
        SET rated.rating = 9 - rated.rating
        MERGE (user)-[:TAGGED {item: item.id}]->(tag)""",
        {"pairs": pairs},
        write=True,
    )
    after = predictions()
    assert after["prediction"].equals(before["prediction"])
    assert after["rating"].equals(9 - before["rating"])
