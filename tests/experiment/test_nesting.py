"""--nested-in: folds, permutations, findings, scores and text for sites, families, litters and matched sets."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from netsieve import Results, evaluate, inspect, study
from netsieve.api.study_workflow import prepare_study
from netsieve.report.methods_text import format_methods
from netsieve.report.results_paragraph import format_results_paragraph
from netsieve.validation.folds import make_inner_splits

pytestmark = pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
OPTIONS = {"target": "y", "group": "participant", "select": "none", "permutations": 0, "repeats": 1}


def simulate_clusters(name, sizes, draw_outcomes, effect=0.0, rows_per_participant=1, seed=0):
    """Return a table whose features differ by cluster. x0 also shifts with the outcome, by `effect`."""
    rng = np.random.default_rng(seed)
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    outcomes = draw_outcomes(clusters, rng)
    values = rng.normal(size=(len(sizes), 5))[clusters] + rng.normal(size=(len(clusters), 5))
    values[:, 0] += effect * outcomes
    table = pd.DataFrame(values).add_prefix("x")
    table = table.assign(participant=[f"P{i}" for i in table.index], y=outcomes, **{name: [f"C{c}" for c in clusters]})
    table = table.loc[table.index.repeat(rows_per_participant)].reset_index(drop=True)
    table.iloc[:, :5] += 0.3 * rng.normal(size=(len(table), 5))
    return table


def draw_case_mix(clusters, rng):
    return (rng.random(len(clusters)) < np.linspace(0.2, 0.8, clusters.max() + 1)[clusters]).astype(int)


def draw_scores(clusters, rng):
    return rng.normal(size=clusters.max() + 1)[clusters] + rng.normal(size=len(clusters))


def assign_by_cluster(clusters, rng):
    return clusters % 2


def assign_first_member(clusters, rng):
    return (np.diff(clusters, prepend=-1) != 0).astype(int)


SITES = "site", [30, 40, 50, 60], draw_case_mix
LITTERS = "litter", [2, 3, 5, 7] * 4, assign_by_cluster
MATCHED = "stratum", [2, 3] * 15, assign_first_member
FAMILIES = "family", [2, 3, 4, 5] * 8, draw_scores
DESIGNS = pytest.mark.parametrize("design", [SITES, LITTERS, MATCHED, FAMILIES], ids=lambda design: design[0])


def run_study(design, effect=0.0, **options):
    return study(simulate_clusters(*design, effect), **OPTIONS | {"nested_in": design[0]} | options)


def prepare_plan(design, **options):
    table = simulate_clusters(*design, rows_per_participant=2)
    return prepare_study(table, **OPTIONS, nested_in=design[0], **options).plan


@DESIGNS
@pytest.mark.parametrize("permutation", [0, 1])
def test_outer_and_inner_folds_hold_out_whole_clusters(design, permutation):
    plan = prepare_plan(design)
    data, splits = plan.get_dataset(permutation), plan.get_outer_splits(permutation)
    assert len(splits) == (4 if design is SITES else 5)
    training = data.take(splits[0].training)
    for part, part_splits in (data, splits), (training, make_inner_splits(training, None, 0)):
        clusters = part.grouping.clusters
        assert not any(np.isin(clusters[split.held_out], clusters[split.training]).any() for split in part_splits)


@DESIGNS
def test_permutation_moves_whole_participants_and_preserves_the_clusters(design):
    plan = prepare_plan(design)
    grouping, observed = plan.data.grouping, plan.data.target
    for permuted in (plan.get_dataset(index).target for index in range(1, 6)):
        assert permuted.is_constant_within(grouping.subjects) and (permuted.values != observed.values).any()
        if design is LITTERS:
            assert permuted.is_constant_within(grouping.clusters)
        elif design is FAMILIES:  # each family takes the outcomes of one other
            sources = pd.Series(grouping.clusters, observed.values).groupby(level=0).first()[permuted.values]
            assert sources.groupby(grouping.clusters).nunique().max() == 1
        else:
            totals = [np.bincount(grouping.clusters, target.values) for target in (observed, permuted)]
            np.testing.assert_array_equal(*totals)


@pytest.mark.usefixtures("skip_slow_steps")
@pytest.mark.parametrize("options", [{"select": "auto"}, {"covariates": "x4"}])
def test_held_out_site_does_not_reach_its_predictions(options):
    table = simulate_clusters(*SITES, effect=1)
    is_first_site = (table["site"] == "C0").to_numpy()
    changed = table.copy()
    changed.loc[is_first_site, "y"] = 1 - table["y"]
    changed.loc[1:29, "x0":"x4"] *= 3
    original, perturbed = (
        np.array(study(frame, **OPTIONS | options, nested_in="site").predictions.probabilities)[0, 0]
        for frame in (table, changed)
    )
    assert original[0] == perturbed[0]
    assert (original != perturbed)[~is_first_site].all()


@pytest.mark.usefixtures("skip_slow_steps")
def test_feature_that_follows_only_the_case_mix_earns_no_score_or_finding():
    table = simulate_clusters("site", [80] * 4, draw_case_mix)
    table["x1"] = table.groupby("site")["y"].transform("mean") * 20 + np.random.default_rng(1).normal(size=320)
    pooled = study(table, **OPTIONS, allow="site", drop="site")
    nested = study(table, **OPTIONS, nested_in="site")
    assert pooled.answer == "Yes" and "x1" in [finding.feature for finding in pooled.findings]
    assert nested.answer != "Yes" and nested.findings == [] and nested.headline.score < 0.56


@pytest.mark.usefixtures("skip_slow_steps")
def test_finding_has_the_sign_within_sites():
    table = simulate_clusters("site", [80] * 4, draw_case_mix, effect=0.8)
    table["x0"] -= 15 * table.groupby("site")["y"].transform("mean")
    assert table["x0"].corr(table["y"]) < 0
    (finding,) = study(table, **OPTIONS, nested_in="site").findings
    assert (finding.feature, finding.effect > 0, finding.direction.endswith("within sites")) == ("x0", True, True)


@pytest.mark.usefixtures("skip_slow_steps")
def test_site_scores_and_calibration_match_plain_references():
    results = run_study(SITES, effect=1.5)
    sites, weights = results.sites_table().set_index("value"), []
    for name, rows in results.predictions_table().groupby("site"):
        is_case = rows["label"].astype(int)
        slope = LogisticRegression(alpha=1e-9).fit(logit(rows[["probability_1"]]), is_case).coef_.item()
        expected = (
            balanced_accuracy_score(rows["label"], rows["prediction"]),
            is_case.mean(),
            rows["probability_1"].mean(),
        )
        assert tuple(sites.loc[name, ["score", "observed_1", "predicted_1"]]) == pytest.approx(expected)
        assert sites.loc[name, "calibration_slope"] == pytest.approx(slope, rel=0.01)
        weights.append(is_case.sum() * (1 - is_case.mean()))
    assert results.headline.score == pytest.approx(np.average(sites["score"], weights=weights))
    low, high = results.site_validation.new_site_interval
    assert low < results.headline.interval[0] < results.headline.interval[1] < high


@pytest.mark.usefixtures("skip_slow_steps")
def test_site_with_one_class_has_no_score_and_does_not_count():
    table = simulate_clusters(*SITES, effect=1.5)
    table.loc[table["site"] == "C0", "y"] = 0
    results = study(table, **OPTIONS, nested_in="site")
    validation = results.site_validation
    assert (validation.sites[0].score, validation.new_site_interval) == (None, None)
    assert "too few to say" in results.verdict and "did not vary" in format_methods(results)[0]


@pytest.mark.usefixtures("skip_slow_steps")
def test_site_offsets_in_a_score_are_reported():
    table = simulate_clusters("site", [50] * 4, lambda clusters, rng: rng.normal(size=200), effect=3)
    table["y"] += 2 * table["site"].str[1:].astype(int)
    results = study(table, **OPTIONS, nested_in="site")
    assert results.headline.score < 0 < 0.3 < results.site_validation.score_without_offsets
    assert "mean error removed" in results.verdict


@pytest.mark.usefixtures("skip_slow_steps")
@pytest.mark.parametrize(
    ("design", "size"),
    [
        (SITES, "180 participants at 4 sites"),
        (MATCHED, "75 participants in 30 matched sets"),
        (FAMILIES, "112 participants in 32 families"),
        (LITTERS, "68 participants in 16 litters"),
    ],
)
def test_real_effect_is_found_and_participants_are_counted(design, size):
    results = run_study(design, effect=3, permutations=19, ablate="x0")
    assert (results.answer, results.findings[0].feature) == ("Yes", "x0")
    assert results.ablation[0].loss.value > 0.1
    assert results.people.count == int(size.split()[0]) and size in format_methods(results)[0]
    assert f"For unseen {size.split(maxsplit=4)[-1]}" in format_results_paragraph(results)


@pytest.mark.usefixtures("skip_slow_steps")
def test_effect_between_families_is_found_at_that_level():
    table = simulate_clusters(*FAMILIES)
    table["x0"] += 3 * table.groupby("family")["y"].transform("mean")
    (finding,) = study(table, **OPTIONS, nested_in="family").findings
    assert finding.direction == "rises with y, between families"


@pytest.mark.usefixtures("skip_slow_steps")
def test_litters_widen_the_interval():
    table = simulate_clusters("litter", [12] * 12, assign_by_cluster, effect=1.5)
    nested, pooled = (
        study(table, **OPTIONS, **role) for role in ({"nested_in": "litter"}, {"allow": "litter", "drop": "litter"})
    )
    assert np.ptp(nested.headline.interval) > 2 * np.ptp(pooled.headline.interval)


@pytest.mark.usefixtures("skip_slow_steps")
@pytest.mark.parametrize("permutations", [0, 19])
def test_few_clusters_with_one_class_each_cannot_be_told_from_the_outcome(permutations):
    results = run_study(("site", [20] * 4, assign_by_cluster), effect=4, permutations=permutations)
    assert (results.answer, results.findings) == ("Cannot tell", [])
    assert "y and site cannot be told apart" in results.verdict


@pytest.mark.parametrize(
    ("change", "options", "pattern"),
    [
        ({"site": "A"}, {}, "at least two values"),
        ({"participant": lambda table: table.index % 90}, {}, "each participant in one cluster"),
        ({"site": lambda table: table["y"].map({0: "A", 1: "B"})}, {}, "y and site cannot be told apart"),
        ({"fold": lambda table: table.index % 3}, {"fold_column": "fold"}, "splits a site"),
        ({}, {"folds": 5}, "Too few sites"),
        ({}, {"group": "site"}, "both --group and --nested-in"),
    ],
)
def test_invalid_nesting_raises(change, options, pattern):
    with pytest.raises(ValueError, match=pattern):
        prepare_study(simulate_clusters(*SITES).assign(**change), **OPTIONS | options, nested_in="site")


@pytest.mark.usefixtures("skip_slow_steps")
def test_copy_of_a_row_at_another_site_is_not_trained_on():
    table = simulate_clusters("site", [12] * 4, draw_case_mix).drop(columns="participant")
    table = pd.concat([table, table.assign(site=np.roll(table["site"], 12))], ignore_index=True)
    results = study(table, **OPTIONS | {"group": None}, nested_in="site", model=KNeighborsClassifier(1))
    assert results.headline.score < 0.7 and "48 duplicate rows" in results.data.row_notes[0]


@pytest.mark.usefixtures("skip_slow_steps")
def test_chance_allows_for_classes_that_a_site_lacks():
    table = simulate_clusters(*SITES)
    table.loc[(table["site"] >= "C2") & (table["y"] == 1), "y"] = 2
    results = study(table, **OPTIONS, nested_in="site")
    assert results.design.chance == results.baselines[0].score == 0.5


@pytest.mark.usefixtures("skip_slow_steps")
def test_small_sites_earn_nothing_from_their_case_mix():
    table = simulate_clusters(
        "site", [9] * 12, lambda clusters, rng: (clusters + assign_first_member(clusters, rng)) % 2
    )
    table["x0"] += 9 * table.groupby("site")["y"].transform("mean")
    results = study(table, **OPTIONS, nested_in="site", model="logistic")
    assert results.answer != "Yes" and results.site_validation is None


@pytest.mark.usefixtures("skip_slow_steps")
def test_one_differing_row_leaves_litters_comparable():
    table = simulate_clusters(*LITTERS, effect=3, rows_per_participant=2)
    table.loc[0, "y"] = 1
    results = study(table, **OPTIONS | {"permutations": 19}, nested_in="litter")
    assert (results.answer, results.findings[0].feature) == ("Yes", "x0")


@pytest.mark.usefixtures("skip_slow_steps")
def test_feature_that_is_constant_within_sites_is_named_as_untested():
    table = simulate_clusters(*SITES)
    results = study(table.assign(x1=table.groupby("site")["x1"].transform("mean")), **OPTIONS, nested_in="site")
    assert "x1 could hardly be tested, being almost fixed by the site." in results.feature_test.summary


@pytest.mark.usefixtures("skip_slow_steps")
def test_evaluate_uses_the_clusters_of_the_study(tmp_path):
    run_study(LITTERS, effect=1.5, out=tmp_path)
    cohort = simulate_clusters("litter", [12] * 12, assign_by_cluster, effect=1.5, seed=1).drop(columns="participant")
    nested, pooled = (evaluate(tmp_path, table, group=None) for table in (cohort, cohort.drop(columns="litter")))
    assert nested.score == pooled.score and np.ptp(nested.interval) > 2 * np.ptp(pooled.interval)
    assert "144 animals in 12 litters" in nested.verdict
    assert (
        evaluate(tmp_path, cohort.rename(columns={"litter": "dam"}), group=None, nested_in="dam").interval
        == nested.interval
    )


def test_litters_within_sites_replace_the_sites_as_clusters():
    table = simulate_clusters("litter", [5] * 40, assign_by_cluster)
    table["site"] = table["litter"].str[1:].astype(int) // 10
    options = inspect(table, **OPTIONS, nested_in="site").options
    assert (options["nested_in"], options["covariates"]) == ("litter", ["site"])


def test_multi_site_study_is_stored_and_reported(tmp_path):
    results = run_study(SITES, effect=1.5, out=tmp_path)
    assert Results.load(tmp_path).site_validation == results.site_validation
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(
        text in page for text in ("Does it work at a new site?", '<figure id="sites"', "180 participants at 4 sites")
    )
