import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from netsieve import load_model, study
from netsieve.tables.core import table_errors
from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.readers.dispatch import read_table

from ..helpers import make_classification_table

WRITERS = {"sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport, "dta": pyreadstat.write_dta}


def read_formatted_column(directory, suffix, display_format, values):
    path = directory / f"table.{suffix}"
    WRITERS[suffix](pd.DataFrame({"x": values, "y": 1.0}), path, variable_format={"x": display_format})
    return read_table([path], ReadOptions()).get_column("x")


@pytest.mark.parametrize(
    ("suffix", "display_format", "units_per_second"),
    [
        ("sav", "TIME8", 1),
        ("sav", "DTIME11", 1),
        ("xpt", "TIME8", 1),
        ("xpt", "HHMM5", 1),
        ("dta", "%tcHH:MM:SS", 1000),
    ],
)
def test_duration_keeps_days_and_sign(tmp_path, suffix, display_format, units_per_second):
    seconds = np.array([100_000.5, 50, np.nan, -90])
    column = read_formatted_column(tmp_path, suffix, display_format, units_per_second * seconds)
    np.testing.assert_array_equal(column.numbers, seconds)


@pytest.mark.parametrize(
    ("suffix", "display_format", "value", "expected"),
    [
        ("dta", "%td", 22000, "2020-03-26"),
        ("dta", "%tdnn/dd/CCYY", 22000, "2020-03-26"),
        ("dta", "%tm", 722, "2020-03"),
        ("dta", "%tq", 241, "2020-04"),
        ("dta", "%tc", 22000.5 * 86_400_000, "2020-03-26 12:00:00"),
        ("xpt", "YYMMDD10", 22000, "2020-03-26"),
        ("xpt", "DATETIME20", 22000.5 * 86_400, "2020-03-26 12:00:00"),
        ("sav", "EDATE10", 13_804_560_000, "2020-03-26"),
    ],
)
def test_date_is_converted_and_impossible_date_is_missing(tmp_path, suffix, display_format, value, expected):
    column = read_formatted_column(tmp_path, suffix, display_format, [float(value), 1e18])
    assert (column.kind, column.text[0][: len(expected)], column.text[1]) == ("date", expected, "")


def test_encoding_accepts_python_alias(tmp_path):
    pyreadstat.write_dta(pd.DataFrame({"x": [1.0, 2.0]}), tmp_path / "table.dta")
    assert read_table([tmp_path / "table.dta"], ReadOptions(encoding="latin-1")).names == ["x"]


def test_xport_stops_reading_past_row_limit(tmp_path, monkeypatch):
    pyreadstat.write_xport(pd.DataFrame({"x": np.arange(500.0)}), tmp_path / "table.xpt")
    monkeypatch.setattr(table_errors, "MAX_ROWS", 100)
    with pytest.raises(ValueError, match="100 rows") as error:
        read_table([tmp_path / "table.xpt"], ReadOptions())
    assert "500" not in str(error.value).replace(str(tmp_path), "")


@pytest.mark.usefixtures("skip_slow_steps")
def test_older_model_raises_on_duration_that_its_release_truncated(tmp_path):
    frame = make_classification_table().assign(stay=np.random.default_rng(0).uniform(0, 2e5, 64).round())
    path, model_path = tmp_path / "ward.sav", tmp_path / "out" / "model.json"
    pyreadstat.write_sav(frame, path, variable_format={"stay": "TIME8"})
    study(path, target="label", group="person", select="none", permutations=0, repeats=1, out=model_path.parent)
    assert len(load_model(model_path).predict(path)) == len(frame)
    content = json.loads(model_path.read_text())
    content["features"] = [feature | {"reading": 2} for feature in content["features"]]
    model_path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match=r"'stay'.*Run the study again"):
        load_model(model_path).predict(path)
