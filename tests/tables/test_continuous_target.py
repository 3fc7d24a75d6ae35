"""Task inference and leakage checks for continuous targets."""

import numpy as np
import pandas as pd
import pytest

from netsieve.api.study_workflow import prepare_study
from tests.helpers import make_classification_table, make_regression_table

RNG = np.random.default_rng(0)


def prepare_default_study(table, **options):
    return prepare_study(table, **{"target": "label", "group": "person", **options})


@pytest.mark.parametrize(
    ("values", "options", "task"),
    [
        (np.arange(120) % 6, {}, "classes"),
        (np.arange(120) % 3 / 2, {}, "classes"),
        (np.arange(120) % 5, {"task": "continuous"}, "continuous"),
        (np.arange(120) % 11, {"task": "continuous"}, "continuous"),
        (np.arange(120) % 11, {"task": "classes"}, "classes"),
        (np.arange(120) % 11, {"categorical": "label"}, "classes"),
        (pd.Categorical(np.arange(120) % 11), {}, "classes"),
        (np.arange(120) % 40, {}, "continuous"),
        (np.arange(120) % 12 / 8, {}, "continuous"),
    ],
)
def test_prepare_study_infers_task_from_target(values, options, task):
    table = make_classification_table(10, 12, effect=0).assign(label=values[RNG.permutation(120)])
    assert prepare_default_study(table, **options).plan.data.target.task == task


def test_rating_target_raises_without_task_and_inspect_suggests_task(netsieve, tmp_path):
    make_classification_table(10, 12).assign(label=RNG.integers(0, 11, 120)).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match="--task continuous"):
        prepare_default_study(tmp_path / "a.csv")
    assert netsieve("inspect", "a.csv", "--target", "label").out.rstrip().endswith("--task continuous")


def test_inspect_suggests_continuous_target_by_name(netsieve, tmp_path):
    make_regression_table().assign(sex=np.arange(60) // 30).to_csv(tmp_path / "a.csv", index=False)
    assert "--target label --group person" in netsieve("inspect", "a.csv").out


def test_missing_value_code_is_never_used_as_continuous_target_value():
    table = make_regression_table(20).assign(label=lambda table: table["label"].round())
    table.loc[[3, 40, 77], "label"] = -999
    assert prepare_default_study(table, missing=-999).data_summary.rows == 117
    with pytest.raises(ValueError, match="--missing -999"):
        prepare_default_study(table)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda label: ((label - 50) / 10).round(1), "another scale"),
        (lambda label: (2 * label).round(1).mask(label.index == 5, 5000), "another scale"),
        (lambda label: np.exp(-label / 8), "another scale"),
        (lambda label: (2 * label).where(label.index % 3 > 0), "another scale"),
        (lambda label: pd.cut(label, [-99, 40, 60, 199], labels=["low", "mid", "high"]).astype(str), "cut into bins"),
        (lambda label: (label > 55) * 1, "cut into bins"),
    ],
)
def test_prepare_study_raises_on_rescaled_or_binned_target(transform, message):
    table = make_regression_table(20)
    with pytest.raises(ValueError, match=f"leak .*{message}.*\n.*: --drop leak"):
        prepare_default_study(table.assign(leak=transform(table["label"])))
    assert "leak" in prepare_default_study(table.assign(leak=transform(table["label"])), allow="leak").table.features


@pytest.mark.parametrize("noise_column_count", [5, 400])
@pytest.mark.parametrize(
    "compute_total",
    [
        lambda items: items.sum(axis=1),
        lambda items: items.mean(axis=1).round(1),
        lambda items: items.sum(axis=1) + 3 * (items.index == 9),
    ],
)
def test_prepare_study_raises_on_items_that_sum_to_target(noise_column_count, compute_total):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.integers(0, 4, (90, 9))).add_prefix("item")
    table = pd.concat([items, pd.DataFrame(rng.normal(size=(90, noise_column_count))).add_prefix("x")], axis=1)
    table = table.assign(label=compute_total(items), item3=3 - items["item3"], other=rng.integers(0, 4, 90))
    table.loc[:3, "item5"] = np.nan
    with pytest.raises(ValueError, match=", ".join(items) + " add up"):
        prepare_default_study(table, group=None, task="continuous")


@pytest.mark.parametrize("seed", range(20))
def test_strong_effect_is_not_reported_as_target_leakage(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rng.integers(14, 200), rng.integers(3, 200)))).add_prefix("x")
    table["sex"] = rng.integers(0, 2, len(table))
    table["label"] = 3 * table["x0"] + 2 * table["x1"] + table["sex"] + 0.1 * rng.normal(size=len(table))
    assert prepare_default_study(table, group=None).table.excluded.keys() <= {"person"}


def test_prepare_study_requires_stimulus_when_it_determines_target():
    table = make_regression_table(8, 12).assign(
        video=[f"v{number}" for number in range(12)] * 8, label=list(RNG.random(12)) * 8
    )
    with pytest.raises(ValueError, match="--stimulus video"):
        prepare_default_study(table)
    assert prepare_default_study(table, stimulus="video").design.shuffle == "stimuli"


def test_duplicate_rows_that_differ_by_rounding_share_a_fold():
    table = pd.DataFrame(RNG.normal(size=(80, 10))).add_prefix("x").assign(label=np.arange(80) % 2)
    groups = prepare_default_study(pd.concat([table, table.round(6)]), group=None).plan.data.grouping.subjects
    assert list(groups) == [*range(80)] * 2


def test_prepare_study_raises_on_declared_categories_that_sum_to_target():
    items = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (90, 5))).add_prefix("item")
    table = items.astype("category").assign(label=items.mean(axis=1), other=np.sin(np.arange(90)))
    with pytest.raises(ValueError, match=", ".join(items) + " add up"):
        prepare_default_study(table, group=None, task="continuous")
