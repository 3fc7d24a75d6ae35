"""Input validation in `Model.predict`: new rows must match the study's units and coding, or it raises or warns."""

import json
import warnings

import numpy as np
import pyreadstat
import pytest

from netsieve import NetsieveWarning, load_model, study
from tests.helpers import make_classification_table

pytestmark = [
    pytest.mark.usefixtures("skip_slow_steps"),
    pytest.mark.filterwarnings("ignore:Missing values or new categories"),
]
MEASUREMENT_COLUMNS = ["x0", "rt", "jitter", "count"]


def make_table(seed=0):
    rng = np.random.default_rng(seed)
    return make_classification_table(20, 6, features=1, planted=1, effect=1, seed=seed).assign(
        rt=rng.normal(900, 150, 120).round(),
        jitter=rng.lognormal(-5.3, 0.6, 120),
        count=rng.negative_binomial(2, 0.1, 120),
        mood=rng.integers(1, 8, 120),
        smoker=rng.random(120) < 0.3,
        treated=rng.integers(2, size=120),
        sex=rng.choice(["female", "male"], 120),
    )


def fit_model(frame, output_directory, stored_format=2, **options):
    study(
        frame, target="label", group="person", select="none", permutations=0, folds=2, out=output_directory, **options
    )
    if stored_format == 1:
        model = json.loads((output_directory / "model.json").read_text())
        features = [{"name": feature["name"], "categories": feature["categories"]} for feature in model["features"]]
        (output_directory / "model.json").write_text(json.dumps(model | {"format": 1, "features": features}))
    return load_model(output_directory)


@pytest.fixture(params=[1, 2])
def model(request, tmp_path):
    return fit_model(make_table(), tmp_path, request.param)


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 0.01, 100, 1000])
def test_predict_raises_on_unit_mismatch_unless_allowed(model, factor):
    for name in MEASUREMENT_COLUMNS:
        new_rows = make_table(1).assign(**{name: make_table(1)[name] * factor})
        for rows in new_rows, new_rows[new_rows["label"] == 0]:
            with pytest.raises(ValueError, match=f"other units: {name} .*\n.*--allow {name}$"):
                model.predict(rows)
        with pytest.warns(NetsieveWarning, match=f"outside the range .* {name}"):
            assert len(model.predict(new_rows, allow=name)) == 120


@pytest.mark.parametrize("factor", [0.001, 1000])
def test_predict_raises_on_unit_mismatch_in_single_row(model, factor):
    with pytest.raises(ValueError, match="other units: rt"):
        model.predict(make_table(1).assign(rt=900 * factor)[:1])


def test_predict_raises_on_scale_factor_of_ten(model):
    for factor in 0.1, 10:
        with pytest.raises(ValueError, match="other units: rt"):
            model.predict(make_table(1).assign(rt=lambda f, factor=factor: f["rt"] * factor))


def test_predict_accepts_matching_units_in_batch_and_row_by_row(model):
    new_rows = make_table(1)
    with warnings.catch_warnings(action="error"):
        model.predict(new_rows)
    with warnings.catch_warnings(action="ignore"):
        single_row_outputs = [model.predict_proba(new_rows[row : row + 1])[0] for row in range(120)]
    np.testing.assert_allclose(single_row_outputs, model.predict_proba(new_rows), atol=1e-6)


def test_predict_accepts_skewed_columns_after_small_study(tmp_path):
    def make_skewed_table(subject_count, seed):
        rng = np.random.default_rng(seed)
        counts = {"falls": rng.poisson(0.6, subject_count), "dose": rng.choice([0, 5, 50], subject_count)}
        return make_classification_table(subject_count, 1, one_label=True, effect=1).assign(
            crp=rng.lognormal(1, 0.8, subject_count), **counts
        )

    new_rows = make_skewed_table(100, 1)
    for stored_format in 1, 2:
        model = fit_model(make_skewed_table(14, 0), tmp_path / str(stored_format), stored_format)
        with warnings.catch_warnings(action="ignore"):
            assert [model.predict(new_rows[row : row + 1])[0] for row in range(100)] == model.predict(new_rows).tolist()


def test_predict_raises_on_mixed_units_in_one_column(tmp_path):
    with pytest.raises(ValueError, match="other units: rt"):
        fit_model(make_table(), tmp_path).predict(
            make_table(1).assign(rt=lambda f: f["rt"].where(f.index < 90, f["rt"] / 1000))
        )


def test_predict_warns_on_location_shift(model):
    for name, shift in ("rt", 8000), ("x0", 50):
        with pytest.warns(NetsieveWarning, match=f"outside the range .* {name}"):
            model.predict(make_table(1).assign(**{name: make_table(1)[name] + shift}))


def test_predict_treats_zero_and_one_as_booleans(model, tmp_path):
    swapped = make_table().astype({"smoker": int, "treated": bool})
    swapped.to_csv(tmp_path / "new.csv", index=False)
    for source in swapped, tmp_path / "new.csv":
        np.testing.assert_allclose(model.predict_proba(source), model.predict_proba(make_table()), atol=1e-6)


def test_predict_raises_on_recoded_categories(model):
    with pytest.raises(ValueError, match="'sex' holds 1, but the model knows female, male"):
        model.predict(make_table().assign(sex=1))


def test_predict_masks_missing_value_codes_as_in_study(tmp_path):
    frame = make_table()
    frame.loc[:2, ["mood", "rt"]] = 99, -999
    model = fit_model(frame, tmp_path, missing="rt=-999")
    new_rows, with_nan = make_table(1), make_table(1).astype({"mood": float})
    new_rows.loc[:1, "mood"], new_rows.loc[5, "rt"] = [99, -9], -999
    with_nan.loc[:1, "mood"], with_nan.loc[5, "rt"] = np.nan, np.nan
    np.testing.assert_array_equal(model.predict_proba(new_rows), model.predict_proba(with_nan))
    with pytest.raises(ValueError, match="--missing -1"):
        model.predict(new_rows.assign(rt=new_rows["rt"].replace(-999, -1)))
    new_rows.loc[5, "rt"] = 9999
    with pytest.raises(ValueError, match="--missing 9999"):
        model.predict(new_rows)
    np.testing.assert_array_equal(model.predict_proba(new_rows, missing=9999), model.predict_proba(with_nan))


def test_format_1_model_parses_cells_as_its_study_did_or_raises(tmp_path):
    frame = make_table().assign(mood=lambda f: f["mood"].mask(f.index < 3, 99))
    expected = fit_model(frame, tmp_path / "new", allow="mood").predict_proba(frame)
    model = fit_model(frame, tmp_path / "old", 1, allow="mood")
    np.testing.assert_array_equal(model.predict_proba(frame), expected)
    pyreadstat.write_dta(frame, str(tmp_path / "a.dta"), variable_value_labels={"mood": {1: "None"}})
    with pytest.raises(ValueError, match="'mood' has labelled values"):
        model.predict(tmp_path / "a.dta")


def test_predict_matches_labelled_codes_to_categories_by_label(tmp_path):
    frame = make_table().assign(mood=lambda f: f["mood"].replace({1: "never", 7: "always"}).astype(str))
    model = fit_model(frame, tmp_path, 1, categorical="mood")
    pyreadstat.write_sav(
        make_table(), str(tmp_path / "a.sav"), variable_value_labels={"mood": {1: "never", 7: "always"}}
    )
    np.testing.assert_allclose(model.predict_proba(tmp_path / "a.sav"), model.predict_proba(frame), atol=1e-6)


def test_predict_recognizes_categories_with_decimal_commas(tmp_path):
    make_table().assign(dose=[0.5, 1.5, 2.5] * 40).to_csv(path := tmp_path / "a.csv", index=False, sep=";", decimal=",")
    with warnings.catch_warnings(action="error", category=NetsieveWarning):
        assert len(fit_model(path, tmp_path / "out", categorical="dose").predict(path)) == 120


@pytest.mark.parametrize("columns", [["x0"], ["x0", "rt"], ["person", "x0", "rt"]])
@pytest.mark.parametrize("missing_token", ["", "NA"])
def test_predict_returns_one_output_per_row_including_empty_rows(columns, missing_token, tmp_path):
    model = fit_model(
        make_table()[["person", "label", *(name for name in columns if name != "person")]], tmp_path / "out"
    )
    new_rows = make_table(1)[columns][:12]
    new_rows.loc[[0, 5, 11], model.feature_names_in_] = np.nan
    new_rows.to_csv(tmp_path / "new.csv", index=False, na_rep=missing_token)
    np.testing.assert_allclose(model.predict_proba(tmp_path / "new.csv"), model.predict_proba(new_rows), atol=1e-6)
