"""Standard deviation of the headline score between seeds on real tables, with the default repeats and with one."""

import numpy as np
import pandas as pd

from netsieve import study

_SEED_COUNT = 8


def _measure_score_sd(table, repeats):
    options = {
        "target": "label",
        "group": "group",
        "task": "classes",
        "select": "auto",
        "permutations": 0,
        "allow": "group,x*",
    }
    return np.std(
        [study(table, seed=seed, repeats=repeats, **options).headline.score for seed in range(_SEED_COUNT)], ddof=1
    )


def generate_report_rows(options):
    yield "table", "participants", "SD, one repeat", "SD, default"
    score_sds = []
    for path in sorted(options.data.glob("*.csv*")):
        table = pd.read_csv(path)
        score_sds.append([100 * _measure_score_sd(table, repeats) for repeats in (1, None)])
        yield path.name.split(".")[0], str(table["group"].nunique()), *(f"{score_sd:.2f}" for score_sd in score_sds[-1])
    yield "mean", "", *(f"{score_sd:.2f}" for score_sd in np.mean(score_sds, axis=0))
