"""The same ratings, as people save them."""

import bz2
import gzip
import io
import lzma

import pandas as pd
import pyarrow as pa
import pytest

from hetgraph.base.csv import write_csv
from hetgraph.base.errors import HetgraphError
from hetgraph.readers import from_frames, read, read_ids, read_pairs

CLEAN = "user,item,rating\nZoë,007,4.5\nNA,null,3\nNA,1234567890123456789,1\n"
ROWS = [("NA", "1234567890123456789", 1), ("NA", "null", 3), ("Zoë", "007", 4.5)]
BODY = CLEAN.partition("\n")[2]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating"])

TEXTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": " " + CLEAN.replace(",", "  "),
    "colons": BODY.replace(",", "::"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "no header": BODY,
    "no header under a title": "My ratings\n\n" + BODY,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Report,,\nExported,2024-01-02,\n,,\n" + CLEAN,
    "excel's sep line": "sep=,\n" + CLEAN,
    "comments": "# A network\n# user\titem\trating\n" + BODY.replace(",", "\t"),
    "fence": f"```csv\n{CLEAN}```\n",
    "totals": CLEAN + "Total,,8.5\n",
    "padded": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "usual names": "User ID,movieId,Stars (1-5)\n" + BODY,
    "other order": FRAME.assign(remark="a, b").iloc[:, ::-1].to_csv(),
    "joined files": CLEAN + "\ufeffuser,item,rating\nNA,null,3\n",
    "separate accents": CLEAN.replace("ë", "e\u0308"),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text(rated, form):
    assert rated(TEXTS[form]) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(rated, encoding):
    assert rated(CLEAN.encode(encoding)) == ROWS


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp866", "Александр Александра Олег"),
        ("cp1251", "Александр Александра Олег"),
        ("cp1250", "Łukasz Małgorzata Paweł"),
        ("cp1254", "Ayşe Gülşen İbrahim Çağla Doğan Yıldız"),
        ("gbk", "张伟 王芳 李娜"),
        ("cp932", "さくら 田中太郎 すずき"),
        ("cp1252", "José"),
        ("cp1252", "Müller Søren François"),
    ],
)
def test_encodings_of_other_languages(rated, encoding, names):
    text = "user,item,rating\n" + "".join(f"{name},x,3\n" for name in names.split())
    assert [row[0] for row in rated(text.encode(encoding))] == sorted(names.split())


def test_quotes_escaped_with_a_backslash(write):
    text = '"ISBN";"Title"\n"01";"The \\"Big\\"; One"\n"02";"Ends \\"so\\""\n"03";"C:\\\\"\n"04";\\N\n'
    names = read(items=write("books.csv", text)).nodes["Item"].table["name"]
    assert names.to_pylist() == ['The "Big"; One', 'Ends "so"', "C:\\", None]


def test_our_guard_on_formulas_is_taken_off(rated):
    frame = pd.DataFrame({"user": ["=1+1", "'=2", "-5", "'tis"], "item": "@SUM(A1)", "rating": 3})
    write_csv(content := io.BytesIO(), frame)
    assert rated(content.getvalue()) == sorted(map(tuple, frame.values))


@pytest.mark.parametrize("header", ["user,item,rating\n", ""])
@pytest.mark.parametrize("line", ["z,y,4,,5", '"z",y,4,,,5', "z,y,4" + "," * 500 + "5"])
def test_an_extra_field_is_caught_on_any_line(rated, header, line):
    text = header + "u,x,3\n" * 70 + line
    with pytest.raises(HetgraphError, match=f"line {71 + bool(header)}: more fields"):
        rated(text)
    assert rated(text, skip_bad_rows=True) == [("u", "x", 3)]


def test_an_accent_far_down_decides_the_encoding(rated):
    assert rated(("1,2,3\n" * 60_000 + "Zoë,2,4\n").encode("cp1252"))[-1] == ("Zoë", "2", 4)


def test_encoding_and_separator_can_be_given(rated):
    assert rated("Иван^чай^4\n".encode("cp1251"), encoding="cp1251", separator="^") == [("Иван", "чай", 4)]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed(rated, suffix, compress):
    assert rated(compress(CLEAN.encode()), f"R.CSV.{suffix}") == ROWS


def test_parquet_json_and_frames(rated, edges):
    assert rated(FRAME.to_parquet(), "r.parquet") == ROWS
    assert rated(FRAME.set_index("user").to_parquet(), "r.parquet") == ROWS
    assert rated(FRAME.to_json(orient="records"), "r.json") == ROWS
    lines = FRAME.to_json(orient="records", lines=True).replace('"1234567890123456789"', "1234567890123456789")
    assert rated(gzip.compress(lines.encode()), "r.jsonl.gz") == ROWS
    for frame in FRAME, FRAME.astype("category"), FRAME.astype(object), pd.DataFrame(ROWS), pa.table(FRAME):
        assert edges(from_frames(frame)) == ROWS


def test_workbook_sheets_go_by_name_or_size(write, edges):
    with pd.ExcelWriter(content := io.BytesIO()) as book:
        pd.DataFrame({"About": ["Our shop"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        pd.DataFrame({"from": ["NA"], "to": [7]}).to_excel(book, sheet_name="Trust", index=False)
    path = write("shop.xlsx", content.getvalue())
    graph = read(ratings=path, trust=path)
    assert (edges(graph), edges(graph, "TRUSTS")) == (ROWS, [("NA", "7", 1)])


def test_a_workbook_has_lost_the_digits_of_a_long_number(rated):
    pd.DataFrame({"user": [1, 1234567890123456], "item": 1, "rating": 3}).to_excel(content := io.BytesIO(), index=False)
    with pytest.raises(HetgraphError, match=r"row 3: the user .* lost digits"):
        rated(content.getvalue(), "r.xlsx")


def test_bare_quotes_between_tabs_are_text(write):
    graph = read(items=write("items.tsv", 'id\tname\n1\t"Odd Al" Smith\n2\t"Open\n3\t12" mix\n'))
    assert graph.nodes["Item"].table["name"].to_pylist() == ['"Odd Al" Smith', '"Open', '12" mix']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.csv", "", "is empty"),
        ("r.csv", "\n\n", "no rows"),
        ("r.csv", "user,item,rating\n", "no rows"),
        ("r.csv", 'user,item,rating\n1,"a,3\n2,"b,4\n', "line 2: a quote is not closed"),
        ("r.csv", "user,item,rating\n1,2,3\n1,3,4,5\n", "line 3: more fields than the header"),
        ("r.csv", "user,item,rating\n" + "1,2,3\n" * 99 + "1,3,4,5,6,7\n", "line 101: more fields than the header"),
        ("r.csv", 'user,item,rating\n\n1,"a\nb",3\n2,c,x\n', "line 5: the rating 'x'"),
        ("r.txt", "1 2 3\n\n  \n 1 3 x\n", "line 4: the rating 'x'"),
        ("r.csv", "user,item,rating\n1,2,3\n1,3\0,4\n1,4,4\n", "line 3: a NUL|not text"),
        ("r.csv", bytes(range(256)) * 9, "not text"),
        ("r.csv.gz", gzip.compress(CLEAN.encode())[:-9], "damaged"),
        ("r.parquet", "text", "damaged"),
        ("r.xlsx", "text", "damaged"),
        ("r.zip", "text", "damaged"),
        ("r.jsonl", '{"user": 1, "item": 2}\n{"user"\n', "line 2: not valid JSON"),
        ("r.jsonl", '{"user": 1, "item": 2}\n3\n', "line 2: not a JSON object"),
        ("r.json", "[]", "no rows"),
    ],
)
def test_refused(rated, name, content, message):
    with pytest.raises(HetgraphError, match=message) as error:
        rated(content, name)
    assert name in str(error.value)


@pytest.mark.parametrize("text", ["", "\n", "item\n"])
def test_a_list_of_ids_may_be_empty(write, text):
    assert read_ids(write("ids.txt", text)).to_pylist() == []


@pytest.mark.parametrize("text", ["u,a,4,1704153600\n", "u,a,02.01.2024\n", "item,user,date\na,u,2024-01-02\n"])
def test_pairs_may_have_times(write, text):
    assert read_pairs(write("pairs.csv", text), date_order="dmy")[2].tolist() == [1_704_153_600]


def test_a_list_of_users(write):
    assert read_ids(write("ids.csv", "item,customer\n1,2\n"), of="user").to_pylist() == ["2"]


def test_a_missing_file_is_named(tmp_path):
    for options in {"ratings": tmp_path / "no.csv"}, {"source": tmp_path / "no.csv"}, {"trust": tmp_path / "no.zip"}:
        with pytest.raises(HetgraphError, match=r"no\.\w+: No such file"):
            read(**options)


@pytest.mark.parametrize(
    "text", ["b,2\na,007\nb,2\n", "b 2 x 9\na 007 y 9\nb 2 z 9\n", "rating;Item;User\n;2;b\nx;007;a\n;2;b\n"]
)
def test_pairs_keep_their_order_and_repeats(write, text):
    users, items, times = read_pairs(write("pairs.csv", text))
    assert times is None
    assert (users.to_pylist(), items.to_pylist()) == (["b", "a", "b"], ["2", "007", "2"])


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("tea pot\nbig cup\n", ["tea pot", "big cup"]),
        ("item\n3\n007\n", ["3", "007"]),
        ("3\n", ["3"]),
        ("gone\n3\n4\n", ["gone", "3", "4"]),
        ("title,movieId\nUp,3\nHeat,1\n", ["3", "1"]),
    ],
)
def test_lists_of_ids(write, text, ids):
    assert read_ids(write("ids.txt", text)).to_pylist() == ids
