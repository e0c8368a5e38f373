"""A CSV file as people save it reads as a clean one does, or the error says where and why."""

import csv
import gzip
import io
import random
import unicodedata
import warnings

import numpy as np
import pytest
from launching import run

from plait import TensorSpec
from plait.data import DataWarning, read_csv
from plait.data._csv import Hints, open_csv, reader, source

CLEAN = "city_name,age,price,member\nKöln,31,2.5,true\nSão Paulo,45,1200.25,false\nOslo,7,-3,true\n"
WANTED = {
    "city_name": ["Köln", "São Paulo", "Oslo"],
    "age": [31, 45, 7],
    "price": [2.5, 1200.25, -3],
    "member": [True, False, True],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("2.5", '"2,5"').replace("1200.25", '"1200,25"'),
    "thousands": CLEAN.replace("1200", '"1,200').replace(".25", '.25"'),
    "German thousands": GERMAN.replace("1200", "1.200"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Members, as of May\n\n" + CLEAN,
    "padded title": "Members;;;\nExported;2024;;\n;;;\n" + GERMAN,
    "Excel's hint": "sep=;\n" + GERMAN,
    "header's case and spaces": CLEAN.replace("city_name,age", " City Name , AGE"),
    "spaces around quotes": CLEAN.replace(",", ", ").replace("31", '"31" '),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in rows": CLEAN.replace("e\n", "e,\n"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "all at once": gzip.compress(("Titel\n\n" + GERMAN).replace("\n", "\r\n").encode("cp1252")),
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(params=[7, 1 << 20], ids=["in small pieces", "in one piece"])
def pieces(request, monkeypatch):
    monkeypatch.setattr(source, "_PIECE_LENGTH", request.param)


def columns(path, **options):
    [batch] = read_csv(path, batch_size=10**6, **options)
    return {name: x.tolist() for name, x in batch.items()}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(file, pieces, variant):
    assert columns(file(VARIANTS[variant])) == WANTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
@pytest.mark.parametrize(
    "word",
    ["é", "€", "Ã", "x", "25°C", "½ œuf", "“so” it is", '<meta charset="windows-1252"> é'],
)
def test_a_short_file_shows_its_encoding(file, encoding, ending, word):
    assert columns(file(f"a\n{word}{ending}".encode(encoding))) == {"a": [word]}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["name", "état", "имя"])
def test_wide_text_needs_no_mark(file, encoding, name):
    assert columns(file(f"{name},n\nx,1\n".encode(encoding))) == {name: ["x"], "n": [1]}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("word", ["x", "é", "€"])
def test_the_shortest_wide_text_needs_no_mark(file, encoding, word):
    assert columns(file(f"a\n{word}\n".encode(encoding))) == {"a": [word]}


def test_wide_text_that_is_not_recognised_asks_for_its_encoding(file):
    path = file(f"a\n{'ж' * 200}\n".encode("utf-16-le"))
    with pytest.raises(ValueError, match="UTF-16, name its encoding"):
        read_csv(path)
    assert columns(path, encoding="utf-16-le") == {"a": ["ж" * 200]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_control_characters_do_not_hide_the_encoding(file, encoding):
    assert columns(file("a\r\nJosé\r\n\x1a".encode(encoding))) == {"a": ["José"]}
    path = file("a\x01b\nJosé\x01Köln\n".encode(encoding))
    assert columns(path, delimiter="\x01") == {"a": ["José"], "b": ["Köln"]}


def test_a_mark_counts_only_at_the_start(file):
    assert columns(file("a\nþÿx\n".encode("cp1252"))) == {"a": ["þÿx"]}


@pytest.mark.parametrize("name", ["BMI", "MZ", "ID3"])
def test_a_header_is_not_taken_for_the_signature_of_a_binary_format(file, name):
    assert columns(file(f"{name}\nKöln\n".encode("cp1252"))) == {name.lower(): ["Köln"]}


def test_another_8_bit_encoding_is_read_as_windows_1252(file):
    assert columns(file("a\nЖ\n".encode("cp1251"))) == {"a": ["Æ"]}


def test_a_stray_byte_does_not_change_the_encoding(file):
    rows = ("a,b\n" + "Köln,1\n" * 200_000).encode()
    with pytest.raises(ValueError, match="line 200002: it is not utf-8"):
        read_csv(file(rows + b"\xe9,2\n"))
    with pytest.raises(ValueError, match="line 2: it is not utf-8"):
        read_csv(file("a,b\nЖЖЖ".encode()[:-1] + b",2\n"))


def test_rows_labels_and_batches(file):
    rows = read_csv(file(CLEAN), label="Member", columns=["price", "City Name", "age"])
    assert rows.element_spec == (
        {"price": TensorSpec(()), "city_name": TensorSpec((), str), "age": TensorSpec((), "int64")},
        TensorSpec((), bool),
    )
    assert len(rows) == 3
    assert next(rows.as_numpy_iterator()) == ({"price": 2.5, "city_name": "Köln", "age": 31}, True)
    assert [y.tolist() for _, y in read_csv(file(CLEAN), "age", 2).repeat(2)] == [[31, 45], [7]] * 2


def test_missing_values_take_the_default_and_a_quoted_line_break_stays(file, pieces):
    path = file('x,note\r\n2.5,"two\r\nlines, ""quoted"""\r\n,5" disk\r\nNA,NA\r\n NA,\r\n')
    assert columns(path, defaults={"x": -1}) == {
        "x": [2.5, -1, -1, -1],
        "note": ['two\nlines, "quoted"', '5" disk', "NA", ""],
    }
    assert columns(file("x\n2.5\n\nNA\n NA\n\n"), defaults=-1) == {"x": [2.5, -1, -1, -1]}


def test_defaults_set_dtypes(file):
    path = file("zip,time,count,word\n00501,1700000000.25,,\n")
    assert columns(path, defaults=[str, np.float64, np.int8(4), "none"]) == {
        "zip": ["00501"],
        "time": [1700000000.25],
        "count": [4],
        "word": ["none"],
    }


def test_what_comes_far_down_the_file_decides_too(file):
    rows = [f"{i},{2**62 + i},a" for i in range(60_000)]
    content = "\n".join(["x,id,word", *rows, "0.5,1,é"]).encode("cp1252")
    got = columns(file(content))
    assert got["x"] == [*range(60_000), 0.5]
    assert (got["id"][59_999], got["word"][-1]) == (2**62 + 59_999, "é")
    with pytest.raises(ValueError, match=r"line 60003, column 1 \('x'\): 'oops' is not a number"):
        read_csv(file(content + b"\noops,1,a\n"))


def test_random_text_survives_pythons_writer(file, pieces):
    for seed in range(6):
        rng, text = random.Random(seed), io.StringIO()
        cells = [
            "x" + "".join(rng.choices('ab ,;"\n\té', k=rng.randint(0, 6))) + "y" for _ in range(30)
        ]
        writer = csv.writer(text, delimiter=rng.choice(",;\t"), quoting=rng.choice([0, 1]))
        writer.writerows([("n", "text"), *enumerate(cells)])
        assert columns(file(text.getvalue())) == {"n": list(range(30)), "text": cells}, seed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "T\n\na,b\n1,x\n\n2\n3,y\n",
            "line 6, column 2: the row has 1 field, but the header has 2",
        ),
        ('a,b\n1,"x\ny"\n2,u,v\n', "line 4, column 3: .* Put quotes around"),
        ("a,b,c\n1,2\n3,4\n", "line 2, column 3: the row has 2 fields"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3, column 2: a quote opens this field"),
        ('a,b\n1,"x\n2,"y"\n', "line 2, column 2: a quote opens this field"),
        ("a,b\n1,x\n,\n,y\n", r"line 4, column 1 \('a'\): the value is missing"),
        ("a,b\n1,2\n3,4\nfive,6\n", "line 4, column 1 .*'five' is not a number"),
        ("a;b\nx;1,234\n", "line 2, column 2 .*decimal='.' or"),
        ("a;b\nx;1.234\n", "line 2, column 2 .*decimal='.' or"),
        ("a;b\nx;1,5\ny;2.5\n", "line 3, column 2 .*another decimal mark"),
        (f"a,b\nx,1\ny,{2**63}\n", "line 3, column 2 .*does not fit in int64"),
        ("x,1\ny,2\n", "line 1: it looks like a row of data"),
        ("a,b\nx,y,z\nu,v,w\n", "line 1: .*unclear which is the header"),
        ("Age,b, age\n1,2,3\n", "line 1, column 3: column 1 is named 'age' too"),
        ("a,b;c\nx,y;z\n", "line 1: both ',' and ';'"),
        ("a,b\né,1\n".encode() + b"\xe9,2\n", "line 3: it is not utf-8"),
        ("a,b\nx,1\ny\0,2\n" + "z,3\n" * 9, "line 3: it holds a zero byte"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "not a whole gzip file"),
        (b"PK\x03\x04\0", "Excel workbook"),
        ("\n \n", "has no rows"),
        ("a,b\n", "no rows below it"),
    ],
)
def test_a_broken_or_ambiguous_file_is_refused_with_its_place(file, pieces, content, message):
    with pytest.raises(ValueError, match=r"table\.csv.*" + message):
        read_csv(file(content))


def test_a_row_of_totals_is_kept_with_a_warning(file):
    with pytest.warns(DataWarning, match="line 4: it looks like a row of totals"):
        assert columns(file("a,b\nx,1\ny,2\nTotal,3\n"))["b"] == [1, 2, 3]


def test_options_settle_what_is_ambiguous(file):
    assert columns(file("a;b\nx;1,125\n"), decimal=",")["b"] == [1.125]
    assert columns(file("a;b\nx;1,125\n"), decimal=".")["b"] == [1125]
    assert columns(file("a;b\n0,5;1.125\n"))["b"] == [1125]
    assert columns(file("x,1\ny,2\n"), column_names=["a", "B"]) == {"a": ["x", "y"], "b": [1, 2]}
    assert columns(file("T\nland,2020\nx,2\n"), header_line=2) == {"land": ["x"], "2020": [2]}
    assert columns(file("a,b;c\nx,y;z\n"), delimiter=";") == {"a,b": ["x,y"], "c": ["z"]}
    assert columns(file("a\nЖ\n".encode("cp1251")), encoding="cp1251") == {"a": ["Ж"]}
    with pytest.raises(ValueError, match=r"'prize', which is not there.*'price'"):
        read_csv(file(CLEAN), label="prize")


def test_the_limits_refuse_at_once(file):
    endless = gzip.compress(b"a,b\n1,2\n") + gzip.compress(b"x" * (1 << 20)) * 10_000
    with pytest.raises(ValueError, match="line 3: it is longer than the limit of 16,777,216"):
        read_csv(file(endless))
    with pytest.raises(ValueError, match="line 1: it has more than the limit of 100,000 columns"):
        read_csv(file("a," * 100_001 + "\n"))


def test_a_file_that_has_changed_is_not_read_as_it_was(file):
    dataset = read_csv(file(CLEAN))
    file(CLEAN + "Rome,1.5,1,true\n")
    with pytest.raises(ValueError, match="has changed"):
        list(dataset)


@pytest.mark.cpu_only
def test_memory_does_not_grow_with_the_file_and_a_child_reads_its_own_bytes(tmp_path):
    block = "".join(f"{i},{'w' * 200}{i}\n" for i in range(10_000))
    for name, blocks in [("small", 4), ("large", 24)]:
        (tmp_path / name).write_text("n,text\n" + block * blocks)
    script = f"""
        import os, resource, plait

        def total(batches):
            return sum(int(batch["n"].sum()) for batch in batches)

        peaks = []
        for name in ("small", "large"):
            dataset = plait.data.read_csv("{tmp_path}/" + name).shuffle(100).batch(500).prefetch()
            batches = iter(dataset)
            first = total([next(batches)])
            child = os.fork() if name == "small" else -1
            is_right = first + total(batches) == len(dataset) // 20 * sum(range(10_000))
            if child == 0:
                os._exit(not is_right)
            assert is_right and (child < 0 or os.waitpid(child, 0)[1] == 0)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
        print(peaks[1] - peaks[0])
    """
    # The larger file has 40 MiB more.
    assert int(run(script)) < 16


def test_a_column_that_loses_leading_zeros_warns_and_names_the_cure(tmp_path):
    path = tmp_path / "places.csv"
    path.write_text("zip,share,code\n90210,0.5,0\n01234,0,007\n")
    with pytest.warns(DataWarning, match=r"line 3, column 'zip': '01234'.*'zip': str.*'code'"):
        read_csv(path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        [rows] = read_csv(path, batch_size=2, defaults={"zip": str, "code": np.int64})
    assert (rows["zip"].tolist(), rows["code"].tolist()) == (["90210", "01234"], [0, 7])


def test_a_wider_file_is_not_cut_into_more_blocks(tmp_path, monkeypatch):
    """Each column of each block costs the same, so more of both would take quadratic time."""
    monkeypatch.setattr(source, "_PIECE_LENGTH", 64)
    monkeypatch.setattr(reader, "_BLOCK_LENGTH_PER_COLUMN", 100)

    def blocks_of(width):
        rows = np.random.default_rng(0).integers(100, 1000, (100, width))
        path = tmp_path / f"{width}.csv"
        header = ",".join(f"c{i}" for i in range(width))
        np.savetxt(path, rows, "%d", ",", header=header, comments="")
        blocks = list(open_csv(str(path), Hints(*[None] * 5), None, None, None).blocks())
        np.testing.assert_array_equal(np.concatenate([np.array(b).T for b in blocks]), rows)
        return len(blocks)

    assert 1 < blocks_of(50) <= blocks_of(5) + 1
