"""The mean gain of the default model over strong covariates, with useless features and with useful ones."""

import numpy as np
import pandas as pd

from .people import fit_study
from .simulation import average_over_tables, make_rng

_DESIGNS = {
    f"{task}, {row_count} x {feature_count}": (task, row_count, feature_count)
    for task in ("classes", "continuous")
    for row_count, feature_count in [(40, 20), (80, 20), (80, 200), (200, 50)]
}


def measure_gain(name, select, effect, table_index):
    """The covariates explain 70% of the latent outcome's variance. `effect` is x0's correlation with the rest."""
    (task, row_count, feature_count), rng = _DESIGNS[name], make_rng(name, effect, table_index)
    baseline, age, noise = rng.normal(size=(3, row_count))
    table = pd.DataFrame(rng.normal(size=(row_count, feature_count))).add_prefix("x")
    latent = 0.75 * baseline + 0.37 * age + 0.55 * (effect * table["x0"] + np.sqrt(1 - effect**2) * noise)
    label = latent if task == "continuous" else (latent > 0).astype(int)
    table = table.assign(person=range(row_count), baseline=baseline, age=age, label=label)
    summarizer, _ = fit_study(table, task=task, select=select, covariates=["baseline", "age"], repeats=1)
    return (summarizer.estimate_gain_over_covariates().value,)


def generate_report_rows(options):
    yield "design", "useless features", "one useful feature"
    for name in options.designs or _DESIGNS:
        gains = (average_over_tables(measure_gain, options.tables, name, options.select, effect) for effect in (0, 0.6))
        yield name, *(f"{gain:+.3f}" for (gain,) in gains)
