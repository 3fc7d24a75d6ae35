"""Saved models, stored file formats and the predict command."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from netsieve import Evaluation, Results, evaluate, load_model, study
from netsieve.api.study_workflow import prepare_study
from netsieve.learners.model_registry import NETWORKS
from netsieve.report.methods_text import format_methods
from netsieve.report.page import build_report_files
from netsieve.running.protocols import UNPERMUTED, WorkItem
from tests.helpers import FIXTURES, make_classification_table

BASE_OPTIONS = {"target": "label", "group": "person", "permutations": 0, "folds": 2}
pytestmark = [
    pytest.mark.usefixtures("skip_slow_steps"),
    pytest.mark.filterwarnings("ignore:Missing values or new categories"),
]


def make_mixed_table():
    frame = make_classification_table(classes=3, rows=9).assign(site=["north", "south", "east", None] * 18)
    frame.loc[::5, "x1"] = np.nan
    return frame.assign(label=frame["label"].map({0: "None", 1: "mild", 2: "=1+1"}))


def test_loaded_model_reproduces_every_selector_and_network_in_new_process(tmp_path):
    (frame := make_mixed_table()).to_csv(tmp_path / "new.csv", index=False)
    cases = [{"select": "auto"}, {"select": "none", "preset": "li2020"}, {"select": "auto", "scale_within_group": True}]
    for model in NETWORKS:
        cases += [{"select": selector, "model": model, "hidden": 2} for selector in ("auto", "none", "lda")]
        cases += [
            {"select": "ga", "model": model, "generations": 1},
            {"select": "brute", "model": model, "brute_size": 1},
        ]
    expected = []
    for index, options in enumerate(cases):
        study(frame, **BASE_OPTIONS, **options, out=tmp_path / str(index))
        plan = prepare_study(frame, **BASE_OPTIONS, **options).plan
        fitted = plan.arms[0].procedure.fit_predictor(
            plan.data, plan.derive_item_seed(WorkItem(0, UNPERMUTED, 0, None))
        )
        expected.append(fitted.predictor.compute_outputs(plan.data.values))
    script = f"""if True:
        import netsieve, numpy, sys
        numpy.save("actual.npy", [netsieve.load_model(str(n)).predict_proba("new.csv") for n in range({len(cases)})])
        assert not {{"numba", "sklearn", "matplotlib"}} & set(sys.modules), "imports that double the startup time"
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "actual.npy"), expected, atol=1e-5)


@pytest.fixture
def study_directory(tmp_path):
    study(make_mixed_table(), **BASE_OPTIONS, select="auto", keep="site", max_features=3, out=tmp_path / "study")
    return tmp_path / "study"


def test_predict_requires_only_selected_columns_and_lists_missing_ones(study_directory):
    model, frame = load_model(study_directory / "model.json"), make_mixed_table()
    assert list(model.feature_names_in_) == Results.load(study_directory / "results.json").headline.selected
    required_columns = frame[model.feature_names_in_[::-1]].rename(columns=str.upper)
    np.testing.assert_array_equal(model.predict_proba(required_columns), model.predict_proba(frame))
    assert (model.predict(required_columns) == frame["label"]).mean() > 0.7
    with pytest.raises(ValueError, match=r"lacks.*x0, site"):
        model.predict(frame.drop(columns=["site", "x0"]))
    assert "p0" not in (study_directory / "model.json").read_text()


def test_predict_command_handles_missing_values_and_unseen_categories(study_directory, netsieve, tmp_path):
    (tmp_path / "new.csv").write_text("person;site;x0;x1\n007;NORTH;4,5;4,5\n008;west;?;\n")
    result = netsieve("predict", study_directory, "new.csv", "--out", "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[0] == "person,prediction,probability_=1+1,probability_None,probability_mild"
    assert (lines[1].startswith("007,'=1+1,"), len(lines)) == (True, 3)
    assert "site (1)" in result.err
    assert "is an input" in netsieve("predict", study_directory, "new.csv", "--out", "new.csv").err


@pytest.mark.parametrize("classes", [(0, 1), (0.5, 1.0), (-1.25, 2.5), (False, True), ("007", "1")])
def test_predict_preserves_label_values_and_dtype(classes, tmp_path):
    frame = make_classification_table(effect=9).assign(label=lambda f: np.array(classes)[f["label"]])
    study(frame, **BASE_OPTIONS, select="lda", allow="x*", out=tmp_path)
    predicted = load_model(tmp_path).predict(frame)
    assert (predicted.tolist(), predicted.dtype.kind) == (frame["label"].tolist(), np.array(classes).dtype.kind)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda model: model.update(format=99), "newer netsieve"),
        (lambda model: model.update(calibration=["age"]), "does not know its key 'calibration'"),
        (lambda model: model["networks"][0].update(kind="kernel"), "does not know its key 'kind'"),
        (lambda model: model["features"][0].update(offset=1), "does not know its key 'offset'"),
        (lambda model: model.pop("inputs"), "damaged.*inputs"),
        (lambda model: model.pop("classes"), "damaged.*classes"),
        (lambda model: model["networks"][0]["weights"].pop(), "do not fit"),
        (lambda model: model["networks"][0]["weights"][0].pop(), "damaged"),
        (lambda model: model["inputs"][0].update(feature=99), "do not fit"),
        (lambda model: model["inputs"][0].update(centre=float("nan")), "damaged"),
    ],
)
def test_load_model_raises_on_corrupt_or_newer_file(corrupt, message, tmp_path):
    corrupt(model := json.loads((FIXTURES / "auto" / "model.json").read_text()))
    (tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path)


def contains_recursively(actual, expected):
    if isinstance(expected, dict):
        return all(contains_recursively(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return all(contains_recursively(*pair) for pair in zip(actual, expected, strict=True))
    return actual == expected


@pytest.mark.parametrize("name", ["auto", "lda-casper", "li2020"])
def test_format_1_files_load_without_data_loss(name):
    """The fixtures represent files that users have stored. Never regenerate them."""
    expected = pd.read_csv(FIXTURES / name / "expected.csv", keep_default_na=False)
    actual = load_model(FIXTURES / name).predictions_table(FIXTURES / "table.csv")
    pd.testing.assert_frame_equal(actual, expected, atol=1e-4, check_dtype=False)
    results = Results.load(FIXTURES / name / "results.json")
    stored = json.loads((FIXTURES / name / "results.json").read_text())
    assert contains_recursively(json.loads(results.model_dump_json()), stored | {"format": Results.get_latest_format()})
    assert (results.findings, results.feature_test) == ([], None)
    assert results.headline.score == stored["arms"][0]["balanced_accuracy"]
    assert "Nadeau and Bengio" in format_methods(results)[0]
    assert "finding" not in results.features_table()
    if name == "li2020":
        assert "figures/brute_force.svg" in build_report_files(results)


@pytest.mark.parametrize("name", ["auto", "cascor", "kernel", "continuous", "clinic"])
def test_format_2_models_reproduce_stored_predictions(name):
    directory = FIXTURES.with_name("format-2") / name
    expected = pd.read_csv(directory / "expected.csv", keep_default_na=False)
    expected = expected.replace("^'", "", regex=True)  # strip the CSV formula escape
    actual = load_model(directory).predictions_table(
        directory / "table.csv" if name == "clinic" else FIXTURES / "table.csv"
    )
    pd.testing.assert_frame_equal(actual, expected, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize("name", ["kernel", "continuous", "clinic", "covariates"])
def test_format_2_results_load_without_data_loss(name):
    path = FIXTURES.with_name("format-2") / name / "results.json"
    results, stored = Results.load(path), json.loads(path.read_text())
    assert contains_recursively(json.loads(results.model_dump_json()), stored | {"format": Results.get_latest_format()})
    page = build_report_files(results)["report.html"].decode()
    assert all(name in page for name in (results.data.target, *(finding["feature"] for finding in stored["findings"])))


@pytest.mark.filterwarnings("ignore:These seem to be the very rows")
def test_stored_covariate_baseline_reproduces_stored_scores():
    directory = FIXTURES.with_name("format-2") / "covariates"
    actual = evaluate(
        load_model(directory), directory.with_name("clinic") / "table.csv", group="person", allow="person"
    )
    stored = Evaluation.load(directory / "evaluation.json")
    assert actual.rows.score.value == pytest.approx(stored.rows.score.value)
    assert actual.comparison.covariates_alone.value == pytest.approx(stored.comparison.covariates_alone.value)
    assert actual.comparison.gain.interval == pytest.approx(stored.comparison.gain.interval)


@pytest.mark.parametrize("name", ["clinic", "covariates"])
def test_stored_evaluation_loads_without_data_loss(name):
    path = FIXTURES.with_name("format-2") / name / "evaluation.json"
    stored = json.loads(path.read_text()) | {"format": Evaluation.get_latest_format()}
    assert contains_recursively(json.loads(Evaluation.load(path).model_dump_json()), stored)


@pytest.mark.parametrize("name", ["kernel", "continuous"])
def test_documented_algorithm_reproduces_predictions_without_netsieve(name):
    directory = FIXTURES.with_name("format-2") / name
    model, table = json.loads((directory / "model.json").read_text()), pd.read_csv(FIXTURES / "table.csv")
    columns = [
        (table[model["features"][model_input["feature"]]["name"]] - model_input["centre"]) * model_input["factor"]
        for model_input in model["inputs"]
    ]
    x = np.nan_to_num(columns)
    x /= np.sqrt(1 + (x / model["clip"]) ** 2)
    link = (lambda outputs: outputs) if model["outcome"] else (lambda outputs: softmax(outputs, axis=0))

    def predict_network(member):
        weights, sources = np.array(member["weights"]), np.vstack([x[member["inputs"]], np.ones(len(table))])
        hidden = np.maximum(weights[-member["hidden"] :, : len(sources)] @ sources, 0)
        return link(
            member["scale"][0] + member["scale"][1] * weights[: -member["hidden"]] @ np.vstack([sources, hidden])
        )

    def predict_ridge(member):
        terms = x[member["inputs"]]
        if frequencies := member["frequencies"]:
            terms = np.vstack([np.cos(frequencies @ terms), np.sin(frequencies @ terms)]) / np.sqrt(len(frequencies))
        return member["share"] * link(member["weights"] @ terms + np.c_[member["offsets"]])

    network_weight = 1 - sum(member["share"] for member in model["ridges"])
    mixture = network_weight * np.mean([predict_network(member) for member in model["networks"]], axis=0) + sum(
        map(predict_ridge, model["ridges"])
    )
    expected = pd.read_csv(directory / "expected.csv")
    if outcome := model["outcome"]:
        actual = outcome["mean"] + model["sharpness"] * (mixture[0] - outcome["mean"]) + outcome["margin"]
    else:
        actual = (mixture ** model["sharpness"])[-1] / (mixture ** model["sharpness"]).sum(axis=0)
    np.testing.assert_allclose(actual, expected.iloc[:, -1], atol=1e-3)


def test_predict_command_overwrites_only_earlier_predictions(study_directory, netsieve, tmp_path):
    make_mixed_table().to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    args = "predict", study_directory, "new.csv", "--out"
    assert [netsieve(*args, name).code for name in ("mine.csv", study_directory / "predictions.csv", "a.xlsx")] == [
        2,
        2,
        2,
    ]
    assert (tmp_path / "mine.csv").read_text() == "a,b\n1,2\n"
    assert [netsieve(*args, "mine.csv", *flags).code for flags in (["--overwrite"], [])] == [0, 0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda frame: frame.assign(notes="checked"),
        lambda frame: pd.concat([pd.Series("checked", frame.index, name="notes"), frame], axis=1),
        lambda frame: pd.concat([frame, pd.DataFrame({"person": ["p3 moved away"]})]),
        lambda frame: frame.assign(prediction="mild"),
    ],
)
def test_predict_command_preserves_edited_predictions(edit, study_directory, netsieve, tmp_path):
    make_mixed_table().to_csv(tmp_path / "new.csv", index=False)
    args = "predict", study_directory, "new.csv", "--out", "out.csv"
    netsieve(*args)
    edit(pd.read_csv(tmp_path / "out.csv", keep_default_na=False)).to_csv(tmp_path / "out.csv", index=False)
    edited = (tmp_path / "out.csv").read_text()
    assert ("--overwrite" in netsieve(*args).err, (tmp_path / "out.csv").read_text()) == (True, edited)


@pytest.mark.parametrize("options", [{}, {"allow": "name"}, {"categorical": "name"}])
def test_saved_model_omits_participant_names_even_if_column_is_allowed(options, tmp_path):
    frame = make_classification_table().assign(name=lambda f: "Name of " + f["person"])
    study(frame, **BASE_OPTIONS, select="none", **options, out=tmp_path)
    assert "Name of" not in (tmp_path / "model.json").read_text()
    assert (load_model(tmp_path).predict(frame) == frame["label"]).mean() > 0.8


def test_predict_command_does_not_import_numba():
    args = ["predict", str(FIXTURES / "auto"), str(FIXTURES / "table.csv")]
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "netsieve", *args], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"pandas", "numba", "sklearn"} == {"pandas"}
