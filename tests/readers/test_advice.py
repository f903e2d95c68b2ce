"""Each refusal names its cause, and its advice, typed as the message has it, gives the right graph."""

import pickle
import re
import shlex

import pytest

import hetgraph as hg
from hetgraph.base.errors import HetgraphError
from hetgraph.readers import read

OPTION = r"--[a-z-]+(?:=[^\s,]*[^\s,.]| '[^']*'| (?!(?:to|if|or|for|and)\b)\S*[^\s,.;])?"
STARS = "user,item,rating\nu,a,5\nu,b,{}\nv,a,1\n"
RATED = {("u", "a", 5), ("v", "a", 1)}
CLICKS = {("0", "1", 1), ("0", "2", 1), ("1", "3", 1)}

# The file, its option, which piece of the advice to follow, what to put for its blanks, and the edges.
CASES = {
    "a bad row": (STARS.format("x"), "--ratings", 0, [], RATED),
    "0 for not rated": (STARS.format(0), "--ratings", 0, [], RATED),
    "0 as a rating": (STARS.format(0), "--ratings", 1, [], {*RATED, ("u", "b", 0)}),
    "-99 for not rated": (STARS.format(-99), "--ratings", 0, [], RATED),
    "99 for not rated": (STARS.format(99), "--ratings", 0, [], RATED),
    "counts": (STARS.format(700), "--ratings", 0, [], {*RATED, ("u", "b", 700)}),
    "unnamed ratings": ("user,item,Note\nu,a,5\nv,a,1\n", "--ratings", 0, [], RATED),
    "unnamed counts": ("user,item,Menge\nu,a,2\nu,a,3\nv,a,1\n", "--ratings", 1, [], RATED),
    "other numbers": ("user,item,slot\n0,1,7\n0,2,8\n1,3,9\n", "--ratings", 2, [], CLICKS),
    "an unnamed user": ("Kunde,item,rating\nu,a,5\nv,a,1\n", "--ratings", 0, ["Kunde"], RATED),
    "orders without users": ("order_id,sku\n0,1\n0,2\n1,3\n", "--ratings", 1, [], CLICKS),
    "two columns of one name": ("user,item,rating,rating\nu,a,5,2\nv,a,1,2\n", "--ratings", 0, [], RATED),
    "no header": ("x,0,1,y\nx,0,2,y\nx,1,3,y\n", "--ratings", 0, ["2", "3"], CLICKS),
    "short lists": ("0 1 2\n1 3\n", "--ratings", 0, [], CLICKS),
    "lists of words": ("u a b c d\nv a\n", "--ratings", 1, [], {*(("u", item, 1) for item in "abcd"), ("v", "a", 1)}),
    "day or month": (
        "user,item,rating,date\nu,a,3,01/02/2024\nu,a,5,02/01/2024\n",
        "--ratings",
        1,
        [],
        {("u", "a", 5)},
    ),
    "no purchase": ("user,item,event\nu,a,play\nu,b,skip\n", "--ratings", 0, ["play"], {("u", "a", 1)}),
    "a flag beside trust": ("from,to,accepted\na,b,1\na,c,0\n", "--trust", 0, [], {("a", "b", 1), ("a", "c", 0)}),
    "a flag of no matter": ("from,to,mutual\na,b,1\na,c,0\n", "--trust", 1, [], {("a", "b", 1), ("a", "c", 1)}),
    "tails before relations": (
        "".join(f"h{n} t{n} 0\n" for n in range(30)),
        "--triples",
        0,
        [],
        {(f"h{n}", f"t{n}", 1) for n in range(30)},
    ),
}


def advice(result, piece, blanks=()):
    words = re.findall(OPTION, result.stderr.partition("Error: ")[2])[piece]
    for blank in blanks:
        words = re.sub("NAME|NUMBER|KIND", blank, words, count=1)
    return shlex.split(words)


def first_edges():
    graph = hg.Workspace("hetgraph-workspace").graph()
    return {tuple(row[:3]) for row in graph.edge_frame(next(iter(graph.edges))).values.tolist()}


@pytest.mark.parametrize("case", CASES)
def test_advice_gives_the_right_graph(cli, write, case):
    text, option, piece, blanks, expected = CASES[case]
    write("t.txt", text)
    cli("load", option, "t.txt", *advice(cli("load", option, "t.txt", code=2), piece, blanks))
    assert first_edges() == expected


@pytest.mark.parametrize(
    "text", ["1\tmade_by\t90\n2\tmade_by\t91\n", "head,relation,tail\n1,made_by,90\n2,made_by,91\n"]
)
def test_triples_given_as_edges(cli, write, text):
    write("kg.txt", text)
    cli("load", *advice(cli("load", "--edges", "KG:Entity:Entity=kg.txt", code=2), 0))
    assert first_edges() == {("1", "90", 1), ("2", "91", 1)}


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--tags", "item,tag,weight\na,sea,1\n"),
        ("--ratings", "item,tag,weight\na,sea,1\n"),
        ("--ratings", "item,title,genres\na,Alpha,sea\n"),
    ],
)
def test_a_table_about_items_given_as_one_of_users(cli, write, option, text):
    write("t.csv", text)
    cli("load", *advice(cli("load", option, "t.csv", code=2), 1))
    assert first_edges() == {("a", "sea", 1)}


def test_advice_for_one_table_rekeys_no_other(cli, write):
    write("r.csv", "user_id,book_id,rating\nu1,1,5\nu2,2,3\n")
    write("b.csv", "book_id,shop_book_id,title\n1,2,Alpha\n2,1,Beta\n")
    write("t.csv", "shop_book_id,tag\n2,sea\n1,war\n")
    words = ["load", "--replace", "--ratings", "r.csv", "--items", "b.csv", "--item-tags", "t.csv"]
    for more in advice(cli(*words, code=2), 0, ["shop_book_id"]), ["--columns", "item=shop_book_id"]:
        cli(*words, *more)
        graph = hg.Workspace("hetgraph-workspace").graph()
        assert graph.nodes["Item"].name_of([0, 1]).tolist() == ["Alpha", "Beta"]
        assert graph.edge_frame("HAS_TAG").values.tolist() == [["1", "sea", 1], ["2", "war", 1]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.txt", "1:\n14,3,2005-09-06\n82,5,2005-05-13\n", "blocks of lines under headings"),
        ("r.txt", "Up\nann,3\nbob,5\nHeat\ncy,4\n", "blocks of lines under headings"),
        ("r.txt", "# user 1\n10,3\n11,5\n# user 2\n10,4\n", "blocks of lines under headings"),
        ("r.csv", "user,rating\nUp,\nann,3\nHeat,\ncy,4\n", "blocks of lines under headings"),
        ("r.txt", "item: a\nuser: u\nscore: 5\n\nitem: b\nuser: u\nscore: 4\n", "blocks of lines under headings"),
        ("r.csv", "user,Alpha,Beta,Gamma\nu1,5,,3\nu2,,4,1\n", "wide matrix"),
        ("r.csv", ",10,200,3000\nu1,5,,3\nu2,,4,1\n", "wide matrix"),
        ("r.csv", "user,10,20\nu1,5,3\nu2,2,4\n", "wide matrix"),
        ("r.csv", "4,1.5,-2.25,99,7.1,3\n3,99,4.5,-8,99,2\n", "wide matrix"),
        ("r.csv", "Date,Name,Year,Rating\n2024-01-05,Alpha,1999,4.5\n", "one person's export"),
        ("r.txt", "1 2\n1 4 5\n6 7 8 9\n6 1 2 3 4\n7 1 2 3 4 5\n", "baskets or sessions"),
        ("r.json", "{'user': 'u', 'item': 'a'}\n", "Python literals"),
        ("r.json", '{"u1": [1, 2], "u2": [3]}', "one JSON object"),
        ("r.json", '{"user": {"0": 1}, "item": {"0": 3}}', "one JSON object"),
        ("r.csv", 'user,item\n"{""id"": 1}",a\n', "nested object"),
        ("r.dat", pickle.dumps([(1, 2, 3)]), "pickle"),
        ("r.mat", b"MATLAB 5.0 MAT-file", "MATLAB"),
        ("r.sql", "CREATE TABLE r (u int);\nINSERT INTO r VALUES (1,2,3);\n", "SQL dump"),
        ("r.csv", "user,item\n" + "u,a,b,c\n" * 3 + "v,a\n", "So have most rows"),
    ],
)
@pytest.mark.parametrize("skip", [False, True])
def test_a_layout_that_is_not_read_is_refused_by_name(write, name, content, cause, skip):
    with pytest.raises(HetgraphError, match=cause) as refusal:
        read(write(name, content), skip_bad_rows=skip)
    assert "--skip-bad-rows" not in str(refusal.value)


@pytest.mark.parametrize("text", ["0 10 11 12\n1 11\n2 10 17\n", "4,1.5,-2.25,99,7.1,3\n3,99,4.5,-8,99,2\n"])
def test_column_numbers_make_no_table_of_lists_or_a_matrix(write, text):
    with pytest.raises(HetgraphError, match=r"adjacency lists|wide matrix"):
        read(write("r.txt", text), columns="user=1,item=2,rating=3", implicit=True, skip_bad_rows=True)
