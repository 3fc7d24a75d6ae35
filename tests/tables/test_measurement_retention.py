"""Measurements are kept and read with their values, or the error names the column."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.readers.dataframe import read_dataframe
from netsieve.tables.readers.dispatch import read_table
from netsieve.tables.roles.assignment import assign_roles
from netsieve.tables.roles.schema import Roles
from tests.helpers import assign_roles_or_raise

from ..helpers import make_classification_table

ROW_COUNT = 120


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_frame(**columns):
    return make_classification_table(ROW_COUNT, 1, one_label=True).assign(**columns)


def build_study_table(source, **roles):
    table = read_dataframe(source) if isinstance(source, pd.DataFrame) else read_table([source], ReadOptions())
    return assign_roles_or_raise(table, Roles("label", "person", **roles))


def get_values(table, name):
    return table.values[:, table.inputs.index(name)]


@pytest.mark.parametrize("zero_rate", [0.03, 0.1, 0.2])
@pytest.mark.parametrize("log_mean", [5, 8, 13])
def test_integer_intensities_with_zeros_are_kept(rng, log_mean, zero_rate):
    peaks = rng.lognormal(log_mean, 1.5, (ROW_COUNT, 500)).astype(int) * (rng.random((ROW_COUNT, 500)) > zero_rate)
    assert build_study_table(make_frame().join(pd.DataFrame(peaks).add_prefix("peak_"))).excluded == {}


def test_checkbox_of_one_or_empty_is_an_indicator(rng):
    is_ticked = rng.random(ROW_COUNT) < 0.4
    table = build_study_table(make_frame(swims=np.where(is_ticked, 1, np.nan), wave=np.where(is_ticked, 3, np.nan)))
    assert (table.categories["swims"], table.excluded) == (["1"], {"wave": "constant"})
    np.testing.assert_array_equal(np.isnan(get_values(table, "swims")), ~is_ticked)


def test_sparse_nominal_measurement_stays_numeric(rng, tmp_path):
    values = np.where(np.arange(ROW_COUNT) % 10 == 3, rng.integers(500, 14_000, ROW_COUNT), np.nan)
    pyreadstat.write_sav(make_frame(d_dimer=values), tmp_path / "ward.sav", variable_measure={"d_dimer": "nominal"})
    np.testing.assert_array_equal(get_values(build_study_table(tmp_path / "ward.sav"), "d_dimer"), values)


@pytest.mark.parametrize("name", ["NÚM", "Núm.", "NÚMERO"])
def test_accented_counter_is_excluded(name):
    assert name in build_study_table(make_frame(**{name: np.arange(1, ROW_COUNT + 1)})).excluded


def test_bracketed_ratings_are_positive(rng):
    ratings = rng.integers(1, 5, ROW_COUNT)
    answers = np.array(["", "(1) never", "(2)", "(3)", "(4) always"])[ratings]
    np.testing.assert_array_equal(get_values(build_study_table(make_frame(mood=answers)), "mood"), ratings)


def test_numbers_beside_frequent_token_raise_until_token_is_declared(rng):
    volumes = np.where(rng.random(ROW_COUNT) < 0.25, rng.integers(1, 25, ROW_COUNT) / 100, np.nan)
    frame = make_frame(volume=pd.Series(volumes, dtype=object).fillna("not scanned"))
    with pytest.raises(ValueError, match="'volume': 'not scanned' in rows"):
        build_study_table(frame)
    np.testing.assert_array_equal(get_values(build_study_table(frame, missing=["not scanned"]), "volume"), volumes)


def test_space_separated_choices_raise_but_thousands_are_read(rng):
    with pytest.raises(ValueError, match=r"'services'.*list of choices"):
        build_study_table(make_frame(services=rng.choice(["1", "2", "101", "1 101", "2 101"], ROW_COUNT)))
    table = build_study_table(make_frame(cost=rng.choice(["950", "1 200", "2 350"], ROW_COUNT)))
    assert set(get_values(table, "cost")) == {950, 1200, 2350}


def test_uncached_formula_raises_only_on_the_sheet_that_is_read(rng, tmp_path):
    frame, workbook = make_frame(ratio=rng.normal(size=ROW_COUNT)), openpyxl.Workbook()
    for row in [list(frame.columns), *frame.to_numpy().tolist()]:
        workbook.active.append(row)
    workbook.create_sheet("notes")["I5"] = "=1+1"
    workbook.save(tmp_path / "table.xlsx")
    assert "ratio" in build_study_table(tmp_path / "table.xlsx").features
    workbook.active["I5"] = "=C5/D5"
    workbook.save(tmp_path / "table.xlsx")
    with pytest.raises(ValueError, match=r"'ratio'.*formula"):
        build_study_table(tmp_path / "table.xlsx")


@pytest.mark.parametrize("header", ["°C", "€_per_visit"])
def test_cp1252_file_may_start_with_symbol(rng, tmp_path, header):
    frame = make_frame()
    frame.insert(0, header, rng.normal(size=ROW_COUNT))
    frame.to_csv(tmp_path / "table.csv", index=False, encoding="cp1252")
    assert header in build_study_table(tmp_path / "table.csv").features


def test_quoted_line_breaks_in_many_cells_are_no_stray_quote(rng, tmp_path):
    items = {f"item_{index}": rng.choice(["1\n(never)\n", "2", "3"], ROW_COUNT) for index in range(12)}
    make_frame(**items, **{f"lab_{index}": 0.5 * rng.normal(size=ROW_COUNT) for index in range(9)}).to_csv(
        tmp_path / "survey.csv", index=False
    )
    assert set(get_values(build_study_table(tmp_path / "survey.csv"), "item_0")) == {1, 2, 3}


def test_suggested_group_pattern_keeps_replicates_of_any_digit_count_together(rng):
    animals, replicates = np.repeat(np.arange(30), 15), np.tile(np.arange(1, 16), 30)
    plate_effects = rng.normal(size=(30, 2, 12))[animals, (replicates >= 10).astype(int)]
    frame = pd.DataFrame(rng.normal(size=(30, 12))[animals] + plate_effects + rng.normal(0, 0.1, (450, 12)))
    ids = [f"{310 + 7 * animal}_{replicate}" for animal, replicate in zip(animals, replicates, strict=True)]
    frame = frame.add_prefix("protein_").assign(person=ids, label=animals % 2)
    (leak,) = assign_roles(read_dataframe(frame), Roles("label", "person")).diagnostics
    pattern = leak.resolutions[0].options["group_pattern"]
    assert frame["person"].str.extract(pattern)[0].nunique() == 30


@pytest.mark.parametrize(("codes", "message"), [([0], "0 in systolic"), ([-8, -2, -1], "-8 and -2 and -1 in systolic")])
def test_repeated_codes_far_below_positive_measurement_raise(rng, codes, message):
    pressures = np.where(rng.random(ROW_COUNT) < 0.2, rng.choice(codes, ROW_COUNT), rng.integers(95, 180, ROW_COUNT))
    with pytest.raises(ValueError, match=message):
        build_study_table(make_frame(systolic=pressures))
    table = build_study_table(make_frame(systolic=pressures), missing=[f"systolic={code}" for code in codes])
    np.testing.assert_array_equal(np.isnan(get_values(table, "systolic")), pressures <= 0)


def test_real_zeros_are_no_missing_value_codes(rng):
    is_zero = rng.random((ROW_COUNT, 30)) < 0.2
    intensities = pd.DataFrame(np.where(is_zero, 0, rng.normal(20, 1, is_zero.shape))).add_prefix("log_peak_")
    others = {"dose": rng.choice([0, 50, 75, 100], ROW_COUNT), "change": rng.integers(-6, 40, ROW_COUNT)}
    for frame in make_frame().join(intensities), make_frame(**others):
        assert not np.isnan(build_study_table(frame).values).any()


def test_infinite_target_raises_without_runtime_warning(rng):
    outcomes = np.where(np.arange(ROW_COUNT) < 2, -np.inf, rng.normal(50, 3, ROW_COUNT))
    with pytest.raises(ValueError, match="infinite"):
        build_study_table(make_frame(label=outcomes))


def test_hidden_rows_and_columns_are_read_and_reported(tmp_path):
    make_frame().to_excel(tmp_path / "a.xlsx", index=False)
    workbook = openpyxl.load_workbook(tmp_path / "a.xlsx")
    workbook.active.row_dimensions[5].hidden = workbook.active.column_dimensions["H"].hidden = True
    workbook.save(tmp_path / "a.xlsx")
    table = build_study_table(tmp_path / "a.xlsx")
    assert table.values.shape == (ROW_COUNT, 6)
    assert table.read_notes[0].endswith("includes 1 hidden row (5); includes 1 hidden column")


def test_ods_duration_keeps_its_days(tmp_path):
    hours = [3, 26, 9, 150]
    cell = '<table:table-cell office:value-type="time" office:time-value="PT{:02}H30M00S"/>'
    cells = ['<table:table-cell office:value-type="string" office:string-value="stay"/>', *map(cell.format, hours)]
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in cells)
    namespace = "urn:oasis:names:tc:opendocument:xmlns:{}:1.0".format
    content = (
        f'<office:document-content xmlns:office="{namespace("office")}" xmlns:table="{namespace("table")}">'
        f'<office:body><office:spreadsheet><table:table table:name="data">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    (column,) = read_table(tmp_path / "a.ods", ReadOptions()).columns
    assert (column.kind, column.numbers.tolist()) == ("duration", [3600 * hour + 1800 for hour in hours])
