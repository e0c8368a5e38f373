"""Parquet files, data frames and Arrow tables."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plait.data import Dataset, from_table, read_csv, read_parquet

TABLE = pa.table(
    {
        "Word": pa.array(["a", None, "é"]).dictionary_encode(),
        "n": pa.array([1, None, 3], pa.int16()),
        "x": pa.array([0.1, 0.2, 0.3]),
        "cost": [decimal.Decimal("1.25")] * 3,
        "day": [datetime.date(2024, 5, day) for day in (1, 2, 3)],
        "tags": [[7], None, [8, 9]],
        "y": [True, False, True],
    }
)


@pytest.fixture(params=["parquet", "table"])
def read(request, tmp_path):
    def from_file(table, *args, **kwargs):
        pq.write_table(table, tmp_path / "table.parquet", row_group_size=2)
        return read_parquet(tmp_path / "table.parquet", *args, **kwargs)

    return from_file if request.param == "parquet" else from_table


def test_each_type_of_column(read):
    dataset = read(TABLE, "y", 3, defaults=-1)
    [(features, labels)] = dataset
    assert {name: x.tolist() for name, x in features.items()} == {
        "Word": ["a", "", "é"],
        "n": [1, -1, 3],
        "x": [0.1, 0.2, 0.3],
        "cost": [1.25] * 3,
        "day": ["2024-05-01", "2024-05-02", "2024-05-03"],
        "tags": [[7, -1], [-1, -1], [8, 9]],
    }
    assert (features["n"].dtype, labels.tolist(), len(dataset)) == ("int16", [True, False, True], 1)


def test_faults_are_named(read):
    with pytest.raises(ValueError, match=r"column 'n', row 1: it is missing.*defaults"):
        list(read(TABLE, columns=["n"]))
    with pytest.raises(ValueError, match="column 'x': cannot read it as int64"):
        list(read(TABLE, columns=["x"], defaults={"x": np.int64}))
    with pytest.raises(TypeError, match="column 's': no tensor can hold struct"):
        read(pa.table({"s": [{"a": 1}]}))


def test_a_file_that_is_not_parquet(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_parquet(tmp_path / "table")
    (tmp_path / "table").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="not a whole Parquet file"):
        read_parquet(tmp_path / "table")


def test_a_data_frame_is_copied_without_its_index():
    frame = pd.DataFrame({"x": [1.5, np.nan, 3.0], "c": pd.Categorical(["u", "v", "u"]), 7: 1})[1:]
    dataset = from_table(frame, label="7", defaults={"x": 0})
    slices = Dataset.from_tensor_slices(dict(frame[["x"]]))
    frame.loc[2, "x"] = 99
    assert list(dataset.as_numpy_iterator()) == [({"x": 0, "c": "v"}, 1), ({"x": 3, "c": "u"}, 1)]
    assert list(slices.as_numpy_iterator())[1] == {"x": 3}


def column_of(dataset):
    return [row["c"].tolist() for row in dataset]


NOON = datetime.datetime(2020, 1, 2, 12)
SAME_EVERYWHERE = {
    "NaN": ([1.5, np.nan, None], "1.5,NaN,", -1, [1.5, -1, -1]),
    "empty text": (["a", "", None], "a,,", "?", ["a", "?", "?"]),
    "bools": ([True, None, False], "true,,false", True, [True, True, False]),
    "times": (
        [NOON, None, NOON.replace(microsecond=250_000)],
        "2020-01-02 12:00:00,,2020-01-02 12:00:00.25",
        "",
        ["2020-01-02 12:00:00", "", "2020-01-02 12:00:00.25"],
    ),
}


@pytest.mark.parametrize("name", SAME_EVERYWHERE)
def test_one_column_gives_one_result_from_every_source(name, tmp_path):
    values, cells, default, wanted = SAME_EVERYWHERE[name]
    columns = {"c": values, "n": [1, 2, 3]}
    (tmp_path / "t.csv").write_text("c,n\n" + "".join(f"{c},1\n" for c in cells.split(",")))
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    how = {"defaults": {"c": default}}
    assert column_of(read_csv(tmp_path / "t.csv", **how)) == wanted
    assert column_of(read_parquet(tmp_path / "t.parquet", **how)) == wanted
    for make in (pa.table, pd.DataFrame, pl.DataFrame):
        assert column_of(from_table(make(columns), **how)) == wanted


@pytest.mark.parametrize("kind", [pa.float16(), pa.float64(), pa.list_(pa.float32())])
def test_a_nan_without_a_default_is_named(read, kind):
    values = np.array([1, np.nan], "float16" if kind == pa.float16() else "float64")
    column = pa.array([[x] for x in values] if pa.types.is_list(kind) else values, kind)
    with pytest.raises(ValueError, match=r"column 'c', row 1: .*defaults"):
        list(read(pa.table({"c": column})))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_time_has_one_text_in_any_unit_and_zone(read, unit):
    def text_of(value, kind):
        return column_of(read(pa.table({"c": pa.array([value, None], kind)})))

    assert text_of(NOON, pa.timestamp(unit)) == ["2020-01-02 12:00:00", ""]
    for zone in ("UTC", "+05:30"):
        instant = NOON.replace(tzinfo=datetime.UTC)
        assert text_of(instant, pa.timestamp(unit, zone)) == ["2020-01-02 12:00:00Z", ""]
    clock = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
    assert text_of(datetime.time(10, 20), clock) == ["10:20:00", ""]
    assert text_of(datetime.timedelta(seconds=-90), pa.duration(unit)) == ["-90", ""]
    if unit != "s":
        assert text_of(datetime.timedelta(milliseconds=-50), pa.duration(unit)) == ["-0.05", ""]


@pytest.mark.parametrize(
    ("values", "dtype", "wanted"),
    [
        (["b", None, "a"], pl.Categorical, ["b", "", "a"]),
        (["b", None, "a"], pl.Enum(["a", "b"]), ["b", "", "a"]),
        ([b"b", None], pl.Binary, ["b", ""]),
        ([["a"], None, ["b", "c"]], pl.List(pl.String), [["a", ""], ["", ""], ["b", "c"]]),
        ([["a"], ["b", "c"]], pl.List(pl.Categorical), [["a", ""], ["b", "c"]]),
        ([[1, 2], [3, 4]], pl.Array(pl.Int8, 2), [[1, 2], [3, 4]]),
    ],
)
def test_the_types_that_polars_hands_over(values, dtype, wanted):
    assert column_of(from_table(pl.DataFrame({"c": pl.Series(values, dtype=dtype)}))) == wanted


@pytest.mark.parametrize("read", [read_csv, read_parquet, from_table])
def test_an_arrow_that_could_crash_is_refused(read, monkeypatch):
    monkeypatch.setattr(pa, "__version__", "15.0.2")
    with pytest.raises(ImportError, match=r"pyarrow 18 or later, and this is 15\.0\.2"):
        read("any")
