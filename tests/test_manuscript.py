"""The generated methods and results paragraphs match the study's settings and results."""

import re
from dataclasses import fields

import numpy as np
import pytest

from netsieve import study
from netsieve.experiment.planning.settings import Settings
from netsieve.report.methods_text import format_methods
from netsieve.report.results_paragraph import format_results_paragraph
from tests.helpers import FAST_OPTIONS, make_classification_table, make_patient_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")
GA = {"select": "ga", "generations": 2, "population": 4}
BRUTE = {"select": "brute", "brute_drop": 1, "brute_runs": 1}
AUTO = {"select": "auto"}
# Setting name -> (prerequisite options, alternative value).
SETTING_CHANGES = {
    "target": ({}, "other"),
    "group": ({}, "family"),
    "task": ({}, "continuous"),
    "encoding": ({}, "latin-1"),
    "decimal": ({}, "."),
    "separator": ({}, ","),
    "drop": ({}, "x3"),
    "categorical": ({}, "other"),
    "allow": ({}, "x3"),
    "missing": ({}, -77),
    "where": ({}, "video!=v0"),
    "skip_unmatched": ({}, True),
    "below_limit": ({}, "ND"),
    "above_limit": ({}, "high"),
    "group_pattern": ({}, r"p(\d)"),
    "nested_in": ({}, "family"),
    "stimulus": ({}, "video"),
    "stimulus_pattern": ({"stimulus": "video"}, r"v(\d)"),
    "covariates": ({}, "x3"),
    "by": ({}, "other"),
    "positive": ({}, 0),
    "folds": ({}, 3),
    "fold_column": ({"folds": None}, "family"),
    "repeats": ({}, 2),
    "scale_within_group": ({}, True),
    "preset": ({"model": "ffnn"}, "luo2020"),
    "select": ({}, "lda"),
    "model": ({}, "logistic"),
    "hidden": ({"model": "ffnn"}, 2),
    "activation": ({}, "tanh"),
    "ga": (GA, "li"),
    "keep": (AUTO, "x3"),
    "together": (AUTO, "x2,x3"),
    "max_features": (AUTO, 2),
    "population": (GA, 6),
    "generations": (GA, 3),
    "selection_pressure": (GA, 1.2),
    "brute_drop": (BRUTE, 2),
    "brute_size": (BRUTE | {"brute_drop": None}, 1),
    "brute_runs": (BRUTE, 2),
    "ablate": ({}, "x3"),
    "permutations": ({}, 2),
    "shuffle": ({"permutations": 2}, "blocks"),
    "test": ({"permutations": 2, "select": "none,lda"}, "all"),
    "seed": ({}, 1),
}
LAYOUT_SETTINGS = {"sheet": "data", "pivot": "variable,value", "transpose": True}


def build_methods_text(table, **options):
    return format_methods(study(table, **FAST_OPTIONS | options))[0]


@pytest.fixture
def csv_path(tmp_path):
    rng, frame = np.random.default_rng(0), make_classification_table(8, 6, features=4)
    extras = {
        "other": rng.integers(2, size=48),
        "video": [f"v{i % 6}" for i in range(48)],
        "family": np.arange(48) // 12,
    }
    frame.assign(**extras).to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


def test_setting_changes_cover_every_setting():
    assert {*SETTING_CHANGES, *LAYOUT_SETTINGS} == {field.name for field in fields(Settings)}


@pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
@pytest.mark.parametrize("name", SETTING_CHANGES)
def test_methods_text_depends_on_setting(name, csv_path):
    prerequisites, value = SETTING_CHANGES[name]
    assert build_methods_text(csv_path, **prerequisites) != build_methods_text(
        csv_path, **prerequisites | {name: value}
    )


@pytest.mark.parametrize(
    ("name", "phrase"), [("sheet", "the sheet data"), ("pivot", "a pivot"), ("transpose", "in columns")]
)
def test_methods_text_names_table_layout(name, phrase, tmp_path):
    frame = make_classification_table(12, 1, one_label=True)
    tables = {"sheet": tmp_path / "a.xlsx", "pivot": frame.melt(["person", "label"]), "transpose": frame.T}
    frame.to_excel(tables["sheet"], sheet_name="data", index=False)
    assert phrase in build_methods_text(tables[name], **{name: LAYOUT_SETTINGS[name]})


def test_methods_text_reports_class_counts_missing_values_and_exclusions():
    frame = make_classification_table(features=5)
    frame.loc[:3, "label"] = None
    frame.loc[4:9, "x0"] = None
    text = build_methods_text(frame, drop="x4")
    counts = frame["label"].value_counts()
    assert f"0 ({counts[0]}), 1 ({counts[1]})" in text
    for phrase in "2.5% of the feature values were missing", "x4 (by choice)", "4 rows with no label left out":
        assert phrase in text


def test_methods_text_reports_baseline_scaling_separately_under_preset():
    before, _, after = build_methods_text(make_classification_table(), preset="li2020").partition("Baselines")
    assert "mean and standard deviation" in before
    assert "softly clipped" in after


def test_methods_citations_match_reference_list():
    options = {"select": "auto,lda,ga", "generations": 2, "permutations": 2, "covariates": "age", "drop": "score"}
    text, references = format_methods(study(make_patient_table(30), **FAST_OPTIONS | options))
    cited = set(re.findall(r"([A-Z]\w+)(?: and \w+| et al\.)?,? \(?(\d{4})\)", text))
    assert cited == {re.match(r"(\w+).*?\((\d{4})\)", reference).groups() for reference in references}


def test_methods_text_describes_shared_model_once():
    text = build_methods_text(make_classification_table(), select=None, generations=2)
    assert [text.count(phrase) for phrase in ("16 ReLU units", "of 6 ReLU units", "was the same as")] == [1, 1, 3]


def test_results_paragraph_reports_study_statistics():
    options = {"drop": "score", "covariates": "age", "positive": "ill", "permutations": 19, "ablate": "x0"}
    results = study(make_patient_table(80, adds=3), **FAST_OPTIONS | options)
    text, first = format_results_paragraph(results), results.findings[0]
    for phrase in (
        f"{results.headline.score:.1%}",
        f"gain over that was {100 * results.gain_over_covariates.value:+.1f} points",
        "conditional permutation p = 0.05, 19 permutations",
        f"sensitivity (ill) was {results.people.sensitivity.value:.0%}",
        f"{first.feature} (higher in ill; d = {first.effect:.2f}",
        "Without x0",
    ):
        assert phrase in text


def test_results_paragraph_includes_confounder_warning():
    unadjusted = study(make_patient_table(), **FAST_OPTIONS, drop="score,age")
    assert "not adjusted for age" in format_results_paragraph(unadjusted)
    adjusted = format_results_paragraph(study(make_patient_table(), **FAST_OPTIONS, drop="score", covariates="age"))
    assert "not adjusted" not in adjusted
    assert "From age alone it was" in adjusted
    assert "no evidence that the features add to age" in adjusted


def test_gain_is_reported_over_chance_when_covariate_baseline_is_below_chance():
    table = make_patient_table(adds=2, seed=3)
    results = study(table, **FAST_OPTIONS | {"target": "score"}, drop="label", covariates="site")
    assert results.covariate_baseline.score < 0
    assert "the gain over chance" in format_results_paragraph(results)
    assert "taken over chance" in format_methods(results)[0]
