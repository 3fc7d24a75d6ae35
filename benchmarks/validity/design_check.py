"""How often the check for design columns stops a study, and the false claims that remain after its advice."""

from functools import partial

import numpy as np
import pandas as pd

from netsieve.experiment.preflight import run_preflight

from .running import is_verdict_yes
from .simulation import average_over_tables, make_rng

_FEATURE_COUNT = 12
_WEAK = 0.4  # multiplies the dependence of both the outcome and the features


def _standardize(values):
    return (values - values.mean()) / values.std()


def _build_table(rng, subjects, latent, shifts, is_continuous=False, **columns):
    """Return a table whose outcome follows `latent`, and whose features are noise plus `shifts`."""
    values = rng.normal(size=(len(subjects), _FEATURE_COUNT)) + shifts
    if subjects.max() + 1 < len(subjects):
        values += rng.normal(size=(subjects.max() + 1, _FEATURE_COUNT))[subjects]
    outcomes = latent if is_continuous else np.where(latent > np.median(latent), "case", "control")
    frame = pd.DataFrame({"participant": [f"P{subject}" for subject in subjects], **columns, "y": outcomes})
    return frame.join(pd.DataFrame(values).add_prefix("x"))


def _draw_shifts(rng, codes):
    return rng.normal(size=(codes.max() + 1, _FEATURE_COUNT))[codes]


def _shift_half(drift):
    return np.outer(_standardize(drift), np.arange(_FEATURE_COUNT) % 2)


def simulate_litters(rng, strength, confounding):
    litters = np.repeat(np.arange(22), rng.integers(2, 8, 22))
    latent = rng.normal(size=22)[litters] if confounding else rng.normal(size=len(litters))
    shifts = strength * _draw_shifts(rng, litters)
    return _build_table(rng, np.arange(len(litters)), latent, shifts, dam=[f"D{litter}" for litter in litters])


def simulate_sites(rng, strength, confounding, count=2):
    sites = rng.integers(count, size=140)
    latent = confounding * strength * _standardize(sites) + rng.normal(size=140)
    shifts = 0.8 * strength * _shift_half(sites)
    return _build_table(rng, np.arange(140), latent, shifts, centre=np.array(list("ABCDEFGH"))[sites])


def simulate_dates(rng, strength, confounding):
    days = rng.integers(900, size=110)
    latent = confounding * strength * _standardize(days) + rng.normal(size=110)
    dates = np.datetime64("2022-03-01") + days
    return _build_table(rng, np.arange(110), latent, 0.7 * strength * _shift_half(days), measured=dates.astype(str))


def simulate_crossover(rng, strength, confounding):
    subjects, periods = np.divmod(np.arange(88), 2)
    is_swapped = subjects < 22 * (1 - 0.55 * confounding * strength)
    return _build_table(rng, subjects, periods ^ is_swapped, 0.75 * strength * _shift_half(periods), period=periods + 1)


def simulate_trials(rng, strength, confounding):
    subjects, trials = np.divmod(np.arange(250), 10)
    latent = 0.5 * confounding * strength * _standardize(trials) + rng.normal(size=250)
    return _build_table(rng, subjects, latent, 0.6 * strength * _shift_half(trials), trial=trials + 1)


def simulate_visits(rng, strength, confounding):
    is_case = np.arange(44) % 2
    counts = rng.integers(2, 4, 44) + 5 * (is_case if confounding else rng.permutation(is_case))
    subjects, visits = np.repeat(np.arange(44), counts), np.concatenate(list(map(np.arange, counts)))
    table = _build_table(rng, subjects, subjects, 0.8 * strength * _shift_half(visits), visit=visits + 1)
    return table.assign(y=is_case[subjects])


def simulate_stimuli(rng, strength, confounding):
    subjects, tunes = np.repeat(np.arange(18), 14), np.concatenate([rng.permutation(14) for _ in range(18)])
    latent = 0.8 * confounding * strength * rng.normal(size=14)[tunes] + rng.normal(size=len(tunes))
    shifts = 0.8 * strength * _draw_shifts(rng, tunes)
    return _build_table(rng, subjects, latent, shifts, is_continuous=True, tune=[f"T{tune}" for tune in tunes])


def simulate_predictors(rng, strength, confounding):
    """Age, sex and a category with six levels are real predictors, which the features carry."""
    age, sex, region = rng.integers(20, 45, 150), rng.integers(2, size=150), rng.integers(6, size=150)
    signal = _standardize(age) + sex + 0.4 * region
    columns = {"age": age, "sex": np.array(["F", "M"])[sex], "diet": np.array(list("abcdef"))[region]}
    columns["pain"] = np.clip(np.round(5 + 2 * _standardize(signal) + rng.normal(size=150)), 0, 10).astype(int)
    return _build_table(rng, np.arange(150), signal + rng.normal(size=150), _shift_half(signal), **columns)


_DESIGNS = {
    "litters": simulate_litters,
    "2 sites": simulate_sites,
    "6 sites": partial(simulate_sites, count=6),
    "dates": simulate_dates,
    "unbalanced crossover": simulate_crossover,
    "time on task": simulate_trials,
    "unequal visits": simulate_visits,
    "shared stimuli": simulate_stimuli,
    "age, sex and real categories": simulate_predictors,
}


def _run_checks(table):
    preflight = run_preflight(table, {"target": "y", "group": "participant", "select": "none"})
    return any(diagnostic.code == "design_column" for diagnostic in preflight.diagnostics), preflight.study


def check_confounded_table(name, select, strength, table_index):
    """Return whether the check stops, and whether a finding or a Yes remains once any advice is followed."""
    is_stopped, study = _run_checks(_DESIGNS[name](make_rng(name, strength, table_index), strength, confounding=True))
    if study is None:
        return is_stopped, False, False
    has_finding = any(study.table.features[index].startswith("x") for index in study.association_tests.discoveries)
    return is_stopped, has_finding, is_verdict_yes(study.plan.data, select, table_index)


def check_sound_table(name, table_index):
    """Return whether the check stops where only the features depend on the column, and three have a real effect."""
    table = _DESIGNS[name](make_rng(name, "sound", table_index), 1, confounding=False)
    table[["x0", "x1", "x2"]] += 0.4 * _standardize(table["y"].rank().to_numpy())[:, None]
    return _run_checks(table)[:1]


def generate_report_rows(options):
    measures = "stopped", "any false finding", "false Yes"
    yield "design", "sound tables stopped", *measures, *(f"weak: {measure}" for measure in measures)
    for name in options.designs or _DESIGNS:
        rates = [*average_over_tables(check_sound_table, options.tables, name)]
        for strength in (1, _WEAK) if _DESIGNS[name] is not simulate_predictors else ():
            rates += [*average_over_tables(check_confounded_table, options.tables, name, options.select, strength)]
        yield name, *(f"{rate:.1%}" for rate in rates)
