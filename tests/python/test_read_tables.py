"""Parquet files, data frames and Arrow tables."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plait.data import Dataset, from_table, read_parquet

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
