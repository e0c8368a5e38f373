"""Reading records, lines, delimited text and folders of Parquet files."""

import gzip
import os
import struct
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import plait
from plait import io
from plait.data import Dataset, read_delimited, read_lines, read_parquet, read_records


def as_bytes(dataset):
    return [x.item().encode("utf-8", "surrogateescape") for x in dataset]


def checksum(data):
    """CRC-32C bit by bit, masked as the format has it."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def framed(record, length=None):
    header = struct.pack("<Q", len(record) if length is None else length)
    return header + checksum(header) + record + checksum(record)


@pytest.fixture
def saved(tmp_path):
    def save(data, name="file"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("compression", "expand"), [(None, bytes), ("gzip", gzip.decompress), ("zlib", zlib.decompress)]
)
def test_records_come_back_as_they_were_written(compression, expand, tmp_path):
    rng = np.random.default_rng(0)
    # The last length starts with the bytes that mark gzip.
    records = [rng.bytes(n) for n in (0x088B1F, 0, *rng.integers(0, 900, 400))]
    with io.RecordWriter(tmp_path / "a", compression) as writer:
        for record in records:
            writer.write(record)
    assert expand((tmp_path / "a").read_bytes()).endswith(framed(records[-1]))
    assert as_bytes(read_records(tmp_path / "a")) == records
    assert as_bytes(read_records([tmp_path / "a"] * 2, compression or "none")) == records * 2
    with pytest.raises(ValueError, match="is closed"):
        writer.write(b"")


def test_any_damage_to_a_record_names_its_file_and_place(saved):
    whole = framed(b"first") + framed(b"second")
    start = len(framed(b"first"))
    for at in range(start, len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]
        for damaged in [flipped, whole[:at]][: 1 + (at > start)]:
            records = iter(read_records(saved(damaged)))
            assert next(records).item() == "first"
            with pytest.raises(ValueError, match=f"file, record 1 at byte {start}: "):
                next(records)


def test_a_damaged_compressed_file_never_passes_for_a_shorter_one(saved):
    whole = gzip.compress(framed(b"abc") * 3)
    assert len(list(read_records(saved(whole + whole)))) == 6
    for damaged in [whole[:n] for n in range(3, len(whole))] + [whole[:-6] + b"000000"]:
        with pytest.raises(ValueError, match=r"file, record .*(truncated|corrupt)"):
            list(read_records(saved(damaged)))


def test_a_record_over_the_limit_is_refused_from_its_header(saved):
    with pytest.raises(ValueError, match="claims 2147483648 bytes, and the limit is"):
        list(read_records(saved(framed(b"", 2**31))))
    with pytest.raises(ValueError, match="may be no TFRecord file"):
        list(read_records(saved(b"name,age,height\n")))


def test_ignore_errors_passes_over_a_bad_record_and_a_cut_file(saved):
    bad = framed(b"b")[:-1] + b"?"
    paths = [saved(framed(b"a") + bad + framed(b"c") + b"cut", "1"), saved(framed(b"d"), "2")]
    assert as_bytes(read_records(paths).ignore_errors()) == [b"a", b"c", b"d"]
    with pytest.raises(NotImplementedError, match="right after"):
        read_records(paths).enumerate().ignore_errors()


def test_ignore_errors_reaches_back_through_steps_that_pair_nothing(saved):
    paths = [saved(framed(b"1") + framed(b"x") + framed(b"2") + b"cut", "a"), saved(framed(b"3"))]
    numbers = read_records(paths, num_parallel_reads=2).map(plait.strings.to_number, 2)
    steps = numbers.map(lambda x: 2 * x).filter(lambda x: x > 0).repeat(2).take(5).batch(3)
    assert [x.tolist() for x in steps.prefetch(1).ignore_errors()] == [[2, 6, 4], [2, 6]]
    assert sorted(map(int, numbers.shuffle(9).ignore_errors())) == [1, 2, 3]
    with pytest.raises(ValueError, match="'x'"):
        list(Dataset.zip(numbers, Dataset.range(9)).map(lambda x, _: x).ignore_errors())


def test_ignore_errors_does_not_hide_what_plait_cannot_do():
    weights = [1]
    rows = Dataset.range(1, 3).map(plait.arange)
    stale = rows.map(lambda x: x * weights[0] + range(9999)[x.shape[0]])
    weights[0] = 5
    with pytest.raises(ValueError, match="another trace"):
        list(stale.ignore_errors())


def test_an_error_in_a_map_names_the_record_or_the_line(saved):
    (good,) = as_bytes([io.encode_png(np.zeros((2, 2, 1), "uint8"))])
    path = saved(framed(good) * 200 + framed(good[:40]) + framed(good), "pets")
    records = read_records(path).shuffle(50).filter(lambda x: x != "").map(lambda x: {"image": x})
    with pytest.raises(ValueError, match=r"pets, record 200: decode: the PNG"):
        list(records.map(lambda x: io.decode_image(x["image"]), 2))
    with pytest.raises(ValueError, match=r"rows, line 3: to_number"):
        list(read_lines(saved(b"name\n1\nx\n", "rows")).skip(1).map(plait.strings.to_number))


def test_a_quoted_field_keeps_its_own_line_break(saved):
    path = saved(b'"a\r\nb"\r\n"c\nd"\r\n')
    rows = read_delimited(path, io.CsvFormat([io.CsvField("string")]))
    assert [x.item() for (x,) in rows] == ["a\r\nb", "c\nd"]


def test_list_files_sorts_all_matches_and_negates_with_a_caret(saved, tmp_path):
    a, b = str(saved(b"", "a1")), str(saved(b"", "b1"))
    assert [x.item() for x in Dataset.list_files([b, a], shuffle=False)] == [a, b]
    assert [x.item() for x in Dataset.list_files(f"{tmp_path}/[^a]1", shuffle=False)] == [b]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("wrap", [bytes, gzip.compress, lambda text: b"\xef\xbb\xbf" + text])
def test_lines_are_the_same_however_they_were_saved(ending, wrap, saved):
    lines = [b"caf\xc3\xa9", b"", b"x" * 300_000, b"\xff last"]
    for end in (b"", ending):
        assert as_bytes(read_lines(saved(wrap(ending.join(lines) + end)))) == lines


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_wide_text_is_named_as_the_cause(encoding, saved):
    with pytest.raises(ValueError, match="file, line 1: the file is in UTF-16"):
        list(read_lines(saved("ab\ncd".encode(encoding))))


def test_a_path_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        list(read_lines(tmp_path / "absent"))
    with pytest.raises(IsADirectoryError):
        io.read_file(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"\*\.jpg"):
        Dataset.list_files(tmp_path / "*.jpg")
    with pytest.raises(NotImplementedError, match="only local files"):
        Dataset.list_files("scheme://place/*")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"x,b", "field 1 is 'x', which is not int32"),
        (b",b", "field 1 is empty"),
        (b"1;b", "has 1 field between ','"),
        (b'1,"b\n2,c', "field 2 has no closing quote"),
        (b"3000000000,b", "not int32"),
    ],
)
def test_a_bad_row_names_its_line(row, cause, saved):
    format = io.CsvFormat([io.CsvField("int32"), io.CsvField("string", "")])
    rows = iter(read_delimited(saved(b'n,s\n7,"a\r\n""b"""\n' + row), format, header=True))
    assert [x.item() for x in next(rows)] == [7, 'a\r\n"b"']
    with pytest.raises(ValueError, match=f"file, line 4: .*{cause}"):
        next(rows)


def test_a_stray_quote_costs_only_its_own_row(saved):
    format = io.CsvFormat([io.CsvField("int32"), io.CsvField("string")])
    rows = read_delimited(saved(b'1,5" disk\n2,b\n3,"c""\n"\n'), format).ignore_errors()
    assert [text.item() for _, text in rows] == ["b", 'c"\n']


def test_files_take_turns_and_are_listed_in_a_new_order(saved, tmp_path):
    for name in "abcdef":
        saved(f"{name}1\n{name}2".encode(), f"{name}.txt")
    ordered = Dataset.list_files(tmp_path / "[ab].txt", shuffle=False)
    assert as_bytes(read_lines(ordered, num_parallel_reads=2)) == [b"a1", b"b1", b"a2", b"b2"]
    files = Dataset.list_files(tmp_path / "*.txt", seed=0)
    first, second = as_bytes(files), as_bytes(files)
    assert first != second and sorted(first) == sorted(second) and len(files) == 6


def test_a_traced_function_reads_a_file_on_each_call(saved):
    path = str(saved(b"old"))

    @plait.function(strict=True)
    def swap(text):
        before = io.read_file(path)
        io.write_file(path, text)
        return before, io.read_file(path)

    assert [x.item() for x in swap(plait.asarray("new"))] == ["old", "new"]
    assert [x.item() for x in swap(plait.asarray("newer"))] == ["new", "newer"]


def test_a_forked_child_keeps_its_own_place_in_a_file(saved):
    lines = iter(read_lines(saved(b"".join(b"%099d\n" % i for i in range(4000)))).batch(1000))
    next(lines)
    if (child := os.fork()) == 0:
        os._exit(sum(map(len, lines)) != 3000)
    assert os.waitpid(child, 0)[1] == 0
    assert [int(batch[-1].item()) for batch in lines] == [1999, 2999, 3999]


def test_mutated_examples_are_parsed_or_refused():
    # {"a": int64 [1, 300]} packed, and {"b": float [1.0]} not packed.
    whole = bytes.fromhex("0a1c0a0c0a016112071a050a0301ac020a0c0a0162120712050d0000803f")
    features = {"a": io.Feature([], "int64", sequence=True), "b": io.Feature([], "float32", 5.0)}
    parsed = io.parse_example(whole, features)
    assert (parsed["a"].tolist(), parsed["b"].item()) == ([1, 300], 1.0)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(2000):
        mutated = bytearray(whole[: rng.integers(20, 40)])
        mutated[rng.integers(len(mutated))] = rng.integers(256)
        try:
            assert io.parse_example(bytes(mutated), features)["b"].shape == ()
        except ValueError as error:
            refused += str(error).startswith("parse_example: ")
    assert 500 < refused < 2000


@pytest.mark.parametrize("x", [np.float64([[1.5, 2]]), np.array(True), np.array(["a", ""], object)])
def test_a_serialized_tensor_comes_back(x):
    serialized = io.serialize_tensor(x)
    traced = plait.function(lambda s: io.parse_tensor(s, x.dtype, x.ndim), strict=True)
    assert (
        io.parse_tensor(serialized, x.dtype).tolist() == traced(serialized).tolist() == x.tolist()
    )
    with pytest.raises(ValueError, match="no tensor of int8"):
        io.parse_tensor(serialized, "int8")


def test_a_folder_or_a_pattern_of_parquet_files_is_one_table(tmp_path):
    table = pa.table({"x": [1.0, 2, 3], "year": [2023, 2024, 2024], "city": ["a b", "c", "c"]})
    pq.write_to_dataset(table, tmp_path, ["year", "city"])
    (tmp_path / "_SUCCESS").touch()
    rows = read_parquet(tmp_path)
    assert len(rows) == 3
    assert {k: x.tolist() for k, x in next(iter(rows.batch(9))).items()} == table.to_pydict()
    assert [row["x"].item() for row in read_parquet(tmp_path / "year=2024/*/*.parquet")] == [2, 3]
    pq.write_table(pa.table({"x": ["text"]}), tmp_path / "year=2024/city=c/odd.parquet")
    with pytest.raises(ValueError, match=r"'x' is double in .* but string in .*odd\.parquet"):
        read_parquet(tmp_path)


def test_a_column_that_only_a_later_parquet_file_has_is_not_dropped_in_silence(tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"a": [2], "b": [3]}), tmp_path / "1.parquet")
    with pytest.raises(ValueError, match=r"'b' is in .*1.parquet, but not in"):
        plait.data.read_parquet(tmp_path)
    assert [int(row["a"]) for row in plait.data.read_parquet(tmp_path, columns=["a"])] == [1, 2]


def test_parquet_files_may_store_text_in_different_types(tmp_path):
    columns = [pa.array(["a"]).dictionary_encode(), ["b"], pa.array(["c"], pa.large_string())]
    for i, column in enumerate(columns):
        pq.write_table(pa.table({"x": column}), tmp_path / f"{i}.parquet")
    assert [row["x"].item() for row in read_parquet(tmp_path)] == ["a", "b", "c"]
