"""Headers, layouts and formats of files exported by survey and laboratory software."""

import csv
import gzip
import io
import shlex
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from netsieve import evaluate, inspect, load_model, study
from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.core.table_errors import TableError
from netsieve.tables.readers.dispatch import read_table
from netsieve.tables.reshaping.pivot import pivot_table
from netsieve.tables.roles.schema import Roles
from tests.helpers import assign_roles_or_raise, make_classification_table

FAST_STUDY_OPTIONS = {
    "target": "label",
    "group": "person",
    "select": "none",
    "permutations": 0,
    "repeats": 1,
    "folds": 3,
}


@pytest.fixture
def frame():
    table = make_classification_table(20, 2, features=4, one_label=True)
    return table.assign(label=table["label"].map({0: "control", 1: "patient"}))


def load_with_roles(source, group="person", roles=None, **read_options):
    return assign_roles_or_raise(
        read_table(source, ReadOptions.from_options(read_options, "label", group)), Roles("label", group, **roles or {})
    )


def assert_matches_frame(table, clean_frame, features=None):
    expected = load_with_roles(clean_frame)
    assert table.features == (features or expected.features)
    assert (table.labels.names, table.groups.names) == (expected.labels.names, expected.groups.names)
    np.testing.assert_array_equal(table.labels.codes, expected.labels.codes)
    np.testing.assert_array_equal(table.groups.codes, expected.groups.codes)
    np.testing.assert_allclose(table.values, expected.values)


@pytest.fixture(params=["csv", "xlsx"])
def write_rows(request, tmp_path):
    def write_file(rows):
        path = tmp_path / f"a.{request.param}"
        if request.param == "csv":
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
        else:
            workbook = openpyxl.Workbook()
            for row in rows:
                workbook.active.append([None if cell == "" else cell for cell in row])
            workbook.save(path)
        return path

    return write_file


NAMES = ["person", "label", "x0", "x1", "x2", "x3"]
LONG_QUESTION = "\n".join(f"Line {i}, with a comma; and more" for i in range(200))


@pytest.mark.parametrize(
    "extra",
    [
        [["Who are you?", "Your group", LONG_QUESTION, "b?", "c?", "d?"], [f'{{"ImportId":"Q{i}"}}' for i in range(6)]],
        [
            ["string", "discrete", "continuous", "continuous", "continuous", "continuous"],
            ["meta", "class", "", "", "", ""],
        ],
        [["s", "control patient", "c", "c", "c", "c"], ["", "class", "", "", "", ""]],
        [["", "", "Response", "Response", "Open-Ended Response", "Response"]],
        [["", "", "bpm", "", "", ""]],
        [["", "outcome", "", "", "", ""]],
    ],
)
def test_read_skips_question_type_and_role_header_rows(frame, write_rows, extra):
    assert_matches_frame(load_with_roles(write_rows([NAMES, *extra, *frame.values.tolist()])), frame)


@pytest.mark.parametrize(
    "first",
    [
        ["p99", "control", "", "", "", ""],
        ["p99", "", "", "", "", ""],
        ["p99", "rare", "ND", "<0.5", "", ""],
        ["p99", "", "refused", "refused", "", ""],
    ],
)
def test_read_keeps_sparse_first_row_as_data(frame, write_rows, first):
    assert len(read_table(write_rows([NAMES, first, *frame.values.tolist()]), ReadOptions()).lines) == 41


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (
            [["person", "label", "Rest", "", "Task", ""], ["", "", "HR", "SD", "HR", "SD"]],
            "Rest HR,Rest SD,Task HR,Task SD",
        ),
        (
            [["", "", "Rest", "", "Task", ""], ["person", "label", "HR", "SD", "HR", "SD"]],
            "Rest HR,Rest SD,Task HR,Task SD",
        ),
        (
            [["Who", "", "Rest", "", "Task", ""], ["person", "label", "HR", "SD", "HR", "RT"]],
            "Rest HR,Rest SD,Task HR,Task RT",
        ),
        (
            [["person", "label", "Rest", "Rest", "Task", "Task"], ["", "", "HR", "SD", "HR", "SD"]],
            "Rest HR,Rest SD,Task HR,Task SD",
        ),
        ([["person", "label", "Rest", "", "", ""], ["", "", "a", "b", "c", "d"]], "Rest a,Rest b,Rest c,Rest d"),
        ([["person", "label", "RT", "", "Errors", ""], ["", "", 1, 2, 1, 2]], "RT 1,RT 2,Errors 1,Errors 2"),
        (
            [
                ["person", "label", "Left", "", "Right", ""],
                ["", "", "Rest", "Task", "Rest", "Task"],
                ["", "", "mm", "mm", "mm", "mm"],
            ],
            "Left Rest,Left Task,Right Rest,Right Task",
        ),
        ([["Exported", "today", "", "", "", ""], ["person", "label", "a", "a", "b", "c"]], "a,a_4,b,c"),
    ],
)
def test_read_joins_multi_row_header_names(frame, write_rows, header, expected):
    assert_matches_frame(
        load_with_roles(write_rows([["My study", *[""] * 5], *header, *frame.values.tolist()])),
        frame,
        expected.split(","),
    )


@pytest.mark.parametrize("index", [["person"], ["person", "label"]])
def test_read_joins_pandas_multiindex_header_with_index_row(frame, text, index):
    table = frame.set_index(index)
    levels = [(condition, measure) for condition in ("Rest", "Task") for measure in ("HR", "SD")]
    table.columns = pd.MultiIndex.from_tuples([("label", ""), *levels][len(index) - 1 :])
    assert_matches_frame(load_with_roles(text(table.to_csv())), frame, list(map(" ".join, levels)))


def test_read_qualtrics_header_with_single_respondent(write_rows):
    rows = [
        NAMES,
        [f"{name}?" for name in NAMES],
        [f'{{"ImportId":"{name}"}}' for name in NAMES],
        ["p1", "a", 1, 2, 3, 4],
    ]
    table = read_table(write_rows(rows), ReadOptions())
    assert (table.names, table.lines.tolist()) == (NAMES, [4])


def test_assign_roles_excludes_orange_ignore_and_meta_columns(frame, write_rows):
    table = load_with_roles(
        write_rows([NAMES, ["s", "d", *"cccc"], ["meta", "class", "", "ignore", "", "meta"], *frame.values.tolist()])
    )
    assert table.features == ["x0", "x2"]


def test_read_does_not_treat_labelled_ratings_as_header(write_rows):
    rows = [[1 + (i + j) % 4 for j in range(3)] + ["ab"[i % 2]] for i in range(30)]
    rows[2] = ["1 (Strongly disagree)", "1 (Never)", "4 (Unable)", "a"]
    table = read_table(write_rows([["q", "q2", "q2", "label"], *rows]), ReadOptions())
    assert (table.names[0], len(table.lines), table.columns[2].numbers[2]) == ("q", 30, 4)


def test_read_does_not_treat_first_row_without_id_as_header(frame, write_rows):
    table = read_table(
        write_rows([[*NAMES, ""], ["", "control", 1.5, 2.5, 1, 2, "ID lost"], *frame.values.tolist()]), ReadOptions()
    )
    assert (table.names[:6], len(table.lines)) == (NAMES, 41)


def test_read_accepts_numeric_column_names(frame, write_rows):
    table = read_table(
        write_rows([["id", 2019, 2020, 2021, 2022], *frame[::2].drop(columns="label").values.tolist()]), ReadOptions()
    )
    assert table.names == ["id", "2019", "2020", "2021", "2022"]


def test_read_joins_dataframe_multiindex_columns(frame):
    levels = [
        ("person", ""),
        ("label", ""),
        *((condition, measure) for condition in ("Rest", "Task") for measure in ("HR", "SD")),
    ]
    assert load_with_roles(frame.set_axis(pd.MultiIndex.from_tuples(levels), axis=1)).features[-1] == "Task SD"


class TestLongTables:
    @pytest.fixture
    def long_frame(self, frame):
        return frame.assign(visit=[1, 2] * 20).melt(["person", "label", "visit"], var_name="measure")

    def test_transposed_table_raises_with_transpose_flag(self, frame, long_frame, write_rows):
        extras = long_frame.assign(
            unit=long_frame["measure"] + "/l", taken=[f"t{i}" for i in range(160)], flag=long_frame["value"] > 1
        )
        path = write_rows([list(extras), *extras.values.tolist()])
        with pytest.raises(TableError, match=": --pivot measure,value"):
            load_with_roles(path)
        table = load_with_roles(path, pivot="Measure,value")
        assert_matches_frame(table, frame)
        assert "unit, taken, flag" in table.read_notes[-1]

    def test_long_table_is_detected_from_value_scales_without_names(self, long_frame):
        long_frame["value"] *= long_frame["measure"].map({"x0": 1, "x1": 2, "x2": 3, "x3": 1})
        long_frame["value"] += long_frame["measure"].map({"x0": 0, "x1": 70, "x2": 120, "x3": 37})
        with pytest.raises(TableError, match="--pivot what,x"):
            load_with_roles(long_frame.rename(columns={"measure": "what", "value": "x"}))

    def test_repeated_measures_are_not_detected_as_long_table(self, long_frame):
        assert load_with_roles(long_frame.rename(columns={"measure": "task", "value": "rt"})).features == ["task", "rt"]
        assert "measure" in load_with_roles(long_frame, roles={"allow": ["measure"]}).features

    def test_pivot_accepts_target_as_measure_and_missing_values(self, frame):
        frame = frame[::2].reset_index(drop=True)
        frame.loc[3, "x1"] = np.nan
        long_frame = frame.melt("person").dropna()
        with pytest.raises(TableError, match="--pivot variable,value"):
            load_with_roles(long_frame)
        assert_matches_frame(load_with_roles(long_frame, pivot=["variable", "value"]), frame)

    @pytest.mark.parametrize(("extra", "message"), [({}, "Rows 1, 2 all hold 'x0'"), ({"n": range(160)}, "few rows")])
    def test_pivot_raises_instead_of_averaging_or_dropping_duplicates(self, long_frame, extra, message):
        with pytest.raises(TableError, match=message):
            load_with_roles(long_frame.drop(columns="visit").assign(**extra), pivot="measure,value")

    def test_pivot_separates_participants_with_disjoint_measures(self, frame):
        long_frame = frame[::2].assign(age=np.arange(20) + 30).melt(["person", "label", "age"])
        extra = pd.DataFrame(
            [["q1", "control", 60, "x0", 1.0], ["q2", "control", 60, "x1", 2.0]], columns=long_frame.columns
        )
        assert len(read_table(pd.concat([long_frame, extra]), ReadOptions(pivot="variable,value")).lines) == 22

    def test_pivot_keeps_measure_named_na(self, long_frame):
        assert load_with_roles(long_frame.replace("x1", "Na"), pivot="measure,value").features[1] == "Na"

    def test_pivot_errors_locate_mixed_units_and_text_values(self, long_frame):
        with pytest.raises(TableError, match=r"x0 is in several units \(mmol/l, mg/dl\)"):
            load_with_roles(long_frame.assign(unit=["mmol/l"] * 5 + ["mg/dl"] * 155), pivot="measure,value")
        with pytest.raises(TableError, match="'clotted' in row 100"):
            load_with_roles(
                long_frame.assign(value=long_frame["value"].astype(object).mask(long_frame.index == 99, "clotted")),
                pivot="measure,value",
            )

    def test_software_clock_column_is_not_a_measure(self, frame):
        trials = frame.assign(internal_node_id=["0.0-a", "0.0-b", "0.0-c", "0.0-d"] * 10, person=np.arange(40) // 4)
        trials = trials.assign(
            label=trials["person"] % 2, time_elapsed=np.arange(40) % 4 * 1000.5, rt=np.arange(40) * 7 % 23
        )
        assert load_with_roles(trials.drop(columns=["x0", "x1", "x2", "x3"])).features == ["rt"]

    def test_pivot_applies_size_limits_to_result(self, long_frame, monkeypatch):
        table = read_table(long_frame, ReadOptions())
        monkeypatch.setattr("netsieve.tables.core.table_errors.MAX_COLUMNS", 6)
        with pytest.raises(TableError, match="pivoted table is too large"):
            pivot_table(table, "measure,value", ReadOptions())


class TestTransposedTables:
    @pytest.mark.parametrize("order", [NAMES, ["person", "x0", "x1", "x2", "x3", "label"]])
    def test_transposed_table_raises_with_transpose_flag(self, frame, write_rows, order):
        rows = [[name, *frame[name].tolist()] for name in order]
        path = write_rows([["Exported on Monday", *[""] * 40], *rows])
        for group in "person", None:
            with pytest.raises(TableError, match=": --transpose"):
                load_with_roles(path, group)
        assert_matches_frame(load_with_roles(path, transpose=True), frame)

    def test_transpose_handles_decimal_commas_and_r_header_without_first_cell(self, frame, text):
        single = frame[::2].set_index("person")
        content = single.T.to_csv(sep=";").replace(".", ",").removeprefix(";")
        np.testing.assert_allclose(load_with_roles(text(content), None, transpose=True).values, single.iloc[:, 1:])

    def test_transpose_accepts_dataframe(self, frame):
        with pytest.raises(TableError, match="--transpose"):
            load_with_roles(frame.T)
        assert_matches_frame(
            load_with_roles(frame[::2].set_index("person").T.rename_axis("person"), transpose=True), frame[::2]
        )

    def test_transpose_does_not_apply_to_sample_sheet(self, frame, text):
        single = frame[::2]
        matrix = text(single.drop(columns="label").T.to_csv(header=False), "matrix.csv")
        sheet = text(single[["person", "label"]][::-1].to_csv(index=False), "sheet.csv")
        assert_matches_frame(load_with_roles([matrix, sheet], transpose=True), single)

    def test_transpose_raises_on_short_row_with_row_number(self, text):
        with pytest.raises(TableError, match=r"Row 3 .* fewer cells"):
            load_with_roles(text("person,a,b,c\nlabel,x,y,x\nx0,1,2\nx1,1,2,3\n"), transpose=True)


@pytest.mark.usefixtures("skip_slow_steps")
def test_predict_and_evaluate_accept_pivot_and_transpose(frame, tmp_path, netsieve):
    study(frame, **FAST_STUDY_OPTIONS, out=tmp_path / "study")
    model, new = load_model("study"), frame[::2].assign(person=[f"q{i}" for i in range(20)], x0=frame["x0"][::2] * 0.9)
    new.melt(["person", "label"]).to_csv("long.csv", index=False)
    new.T.to_csv("wide.csv", header=False)
    for name, flags, options in (
        ("long.csv", ["--pivot", "variable,value"], {"pivot": "variable,value"}),
        ("wide.csv", ["--transpose"], {"transpose": True}),
    ):
        assert " ".join(flags) in netsieve("predict", "study", name).err
        assert " ".join(flags) in netsieve("evaluate", "study", name, "--group", "person").err
        predictions = pd.read_csv(io.StringIO(netsieve("predict", "study", name, *flags).out))
        np.testing.assert_allclose(predictions["probability_patient"], model.predict_proba(new)[:, 1])
        assert evaluate(model, name, group="person", **options).score == evaluate(model, new, group="person").score


class TestBaselineRows:
    @pytest.fixture
    def visits(self, frame):
        is_baseline = frame.index % 2 == 0
        age = np.repeat(np.random.default_rng(0).integers(20, 80, 20), 2)
        clean_frame = frame.assign(age=age, redcap_event_name=np.where(is_baseline, "baseline", "follow_up"))
        return clean_frame, clean_frame.assign(
            label=clean_frame["label"].where(is_baseline), age=clean_frame["age"].where(is_baseline)
        )

    @pytest.mark.usefixtures("skip_slow_steps")
    def test_baseline_label_and_age_are_filled_within_groups(self, visits, tmp_path):
        clean_frame, exported = visits
        assert_matches_frame(load_with_roles(exported), clean_frame)
        study(exported, **FAST_STUDY_OPTIONS, out=tmp_path)
        model = load_model(tmp_path)
        np.testing.assert_allclose(model.predict_proba(exported), model.predict_proba(clean_frame))

    def test_labels_are_not_filled_when_a_group_has_two(self, visits):
        _, exported = visits
        exported.loc[1, "label"] = "patient"
        assert len(load_with_roles(exported).lines) == 21

    def test_assign_roles_raises_when_only_unlabelled_rows_have_values(self, visits):
        _, exported = visits
        exported.loc[exported["label"].notna(), ["x0", "x1", "x2", "x3"]] = np.nan
        with pytest.raises(TableError, match="Only rows without a label have values in x0"):
            load_with_roles(exported.drop(columns="person"), None)


@pytest.mark.parametrize(
    "endpoint_labels",
    [("1 (never)", "7 (Strongly agree)"), ("1 - Not at all", "7 = Very"), ("Never (1)", "Always (7)")],
)
def test_rating_with_labelled_endpoints_is_numeric(frame, endpoint_labels):
    rating = pd.Series(np.arange(40) * 5 % 7 + 1.0).mask(frame.index == 4)
    raw = (
        rating.astype("Int64")
        .astype(object)
        .replace(dict(zip((1, 7), endpoint_labels, strict=True)))
        .fillna("9 (Don't know)")
    )
    assert_matches_frame(load_with_roles(frame.assign(rating=raw)), frame.assign(rating=rating))


@pytest.mark.parametrize("values", [["1 (male)", "2 (female)"], ["1", "2 (left)", "2 (right)"], ["5", "1 kg", "500 g"]])
def test_other_numbers_with_text_are_categorical(frame, values):
    assert "kind" in load_with_roles(frame.assign(kind=np.resize(values, 40))).categories


@pytest.mark.parametrize(
    ("tool", "metadata_names"),
    [
        ("PyRadiomics", ["diagnostics_Mask-original_Volume", "diagnostics_Image-original_Mean"]),
        ("Qualtrics", ["Duration (in seconds)", "LocationLatitude", "Progress", "Q3_Page Submit"]),
        ("PsychoPy", ["trials.thisIndex", "frameRate", "key_resp.started"]),
        ("REDCap", ["redcap_repeat_instance", "demographics_complete"]),
    ],
)
def test_software_metadata_columns_are_excluded_unless_allowed(frame, tool, metadata_names):
    frame[metadata_names] = np.random.default_rng(0).normal(size=(40, len(metadata_names)))
    assert load_with_roles(frame).excluded == dict.fromkeys(metadata_names, f"{tool}'s bookkeeping")
    assert metadata_names[0] in load_with_roles(frame, roles={"allow": metadata_names[:1]}).features


def test_metadata_like_names_without_software_signature_are_features(frame):
    names = ["Progress", "task_complete", "diagnostics_score", "Duration (in seconds)"]
    frame[names] = np.random.default_rng(0).normal(size=(40, 4))
    assert load_with_roles(frame).excluded == {}


@pytest.mark.parametrize("kind", ["xport", "por"])
def test_read_detects_sas_and_spss_portable_formats_by_content(frame, kind, tmp_path):
    getattr(pyreadstat, f"write_{kind}")(frame, str(tmp_path / "a.dat"))
    np.testing.assert_allclose(load_with_roles(tmp_path / "a.dat").values, load_with_roles(frame).values)


def make_zip_archive(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "a,b\n1,2\n")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mat", b"MATLAB 5.0 MAT-file, Platform: PCWIN64\0\1IM", "a MATLAB file.*writetable"),
        ("a.RData", gzip.compress(b"RDX3\nX\n\0\0\0\3"), "an R data file.*write.csv"),
        ("a.dat", b"X\n\0\0\0\3\0\4", "an R data file"),
        ("a.csv.gz", gzip.compress(b"a,b\n1,2\n"), "compressed"),
        ("a.zip", make_zip_archive("a.csv"), "zip archive"),
        ("a.sav", b"\x1c\0\0\0\0\0\0\0ENCRYPTEDSAV\x15", "password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_raises_on_unsupported_format_with_its_name(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TableError, match=message) as raised:
        load_with_roles(tmp_path / name)
    assert "--encoding" not in str(raised.value)


def test_read_arff_follows_weka_specification(text):
    content = r"""% A comment
        @RELATION 'a study'
        @ATTRIBUTE 'the id' STRING % who
        @attribute x REAL
        @attribute label { no, 'yes, 100%' }
        @DATA
        'it\'s', 1.5, no % checked, twice
        % 'an open quote
        "b" ? 'yes, 100%', {2}
        {0 c, 2 'yes, 100%'}, {0.5}
        {1 -3}
    """.replace("\"b\" ? 'yes, 100%',", "\"b\"\t?\t'yes, 100%'")
    table = read_table(text(content, "a.arff"), ReadOptions())
    assert {column.name: column.get_raw_text().tolist() for column in table.columns} == {
        "the id": ["it's", "b", "c", ""],
        "x": ["1.5", "", "0", "-3"],
        "label": ["no", "yes, 100%", "yes, 100%", "no"],
        "instance weight": ["1", "2", "0.5", "1"],
    }
    assert table.lines.tolist() == [7, 9, 10, 11]


def test_read_ignores_distant_formatted_empty_cell(frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        frame.to_excel(writer, sheet_name="data", index=False)
        writer.book["data"]["XFD1048576"].number_format = "0.00"
    assert_matches_frame(load_with_roles(tmp_path / "a.xlsx"), frame)


def test_read_parquet_reports_list_columns_and_unnamed_index(frame, tmp_path):
    pytest.importorskip("pyarrow")
    frame.assign(trace=[[1.0, 2.0]] * 40).set_index("person").rename_axis(None).to_parquet(tmp_path / "a.parquet")
    table = load_with_roles(tmp_path / "a.parquet", "index")
    assert_matches_frame(table, frame)
    assert all(phrase in table.read_notes[0] for phrase in ("unnamed index is the column index", "lists", "trace"))


@pytest.mark.parametrize("name", ["m²", "±½", "€ per day", "°C"])
def test_read_reports_guessed_encoding_with_sample(frame, text, name):
    content = frame.rename(columns={"x0": name}).to_csv(index=False)
    guessed, certain = (load_with_roles(text(content, encoding=encoding)) for encoding in ("cp1252", "utf-8"))
    assert guessed.features[0] == certain.features[0] == name
    assert name[0] in guessed.read_notes[0].partition("cp1252")[2]
    assert ["--encoding" in table.read_notes[0] for table in (guessed, certain)] == [True, False]


@pytest.mark.parametrize("spelling", ["utf_8", "UTF8", "u8"])
def test_read_strips_byte_order_mark_from_header(frame, text, spelling):
    assert_matches_frame(
        load_with_roles(text(frame.to_csv(index=False), encoding="utf-8-sig"), encoding=spelling), frame
    )


@pytest.mark.parametrize(("separator", "separator_option"), [("#", "#"), (":", ":"), ("\t", "tab"), ("\t", "\\t")])
def test_read_accepts_explicit_separator(frame, text, separator, separator_option):
    assert_matches_frame(
        load_with_roles(text(frame.to_csv(index=False, sep=separator)), separator=separator_option), frame
    )


def test_read_normalizes_full_width_letters_trailing_period_and_trailing_minus(frame, text):
    raw = frame.assign(x0=[f"{-value}-" if value < 0 else value for value in frame["x0"]])
    raw.loc[::3, "label"] = raw["label"][::3].str.translate({code: code + 0xFEE0 for code in range(33, 127)})
    raw.loc[1, "label"] += "."
    assert_matches_frame(load_with_roles(text(raw.to_csv(index=False))), frame)


class TestInspectCommand:
    @pytest.fixture
    def run_suggested_command(self, netsieve, skip_slow_steps):
        """Return a function that runs `inspect` and its suggested command, and returns the output and the flags."""

        def run_inspect(table, *arguments, **csv_options):
            table.to_csv("a table.csv", **{"index": False} | csv_options)
            out = netsieve("inspect", "a table.csv", *arguments).out
            command = shlex.split(out.splitlines()[-1])
            result = netsieve(*command[1:], "--select", "none", "--permutations", 0, "--repeats", 1, "--folds", 2)
            assert result.code == 0, result.err
            return out, " ".join(command[3:])

        return run_inspect

    def test_inspect_never_suggests_participant_as_target(self):
        table = (
            make_classification_table(4, 10)
            .rename(columns={"label": "congruent", "person": "participant"})
            .iloc[:, ::-1]
        )
        inspection = inspect(table)
        assert inspection.options == {"target": None, "group": "participant"}
        assert inspection.diagnostics[1].columns == ["congruent"]

    def test_inspect_does_not_suggest_rating_site_or_sparse_column_as_group(self, frame, run_suggested_command):
        rng = np.random.default_rng(0)
        drug = np.where(rng.random(40) < 0.4, rng.choice(["alpha", "beta", "gamma"], 40), "")
        table = frame.drop(columns="person").assign(drug_name=drug, site_id=np.arange(40) // 10)
        table.insert(0, "patient_rating", rng.integers(1, 8, 40))
        assert run_suggested_command(table)[1] == "--target label --no-groups"

    def test_inspect_keeps_column_with_one_invalid_cell(self, frame, run_suggested_command):
        frame["x3"] = frame["x3"].astype(object).mask(frame.index == 5, "oops")
        assert run_suggested_command(frame)[1] == "--target label --group person --missing oops"

    def test_inspect_suggests_pivot_and_transpose_flags(self, frame, run_suggested_command):
        long_frame = frame.assign(visit=[1, 2] * 20).melt(["person", "label", "visit"])
        assert run_suggested_command(long_frame)[1] == "--target label --group person --pivot variable,value"
        assert (
            run_suggested_command(frame.T, index=True, header=False)[1] == "--target label --group person --transpose"
        )
