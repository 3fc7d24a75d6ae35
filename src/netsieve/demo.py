"""Simulated studies with planted features."""

import numpy as np
import pandas as pd

DEFAULT_TASK = "classes"
TARGET_COLUMNS = {"classes": "condition", "continuous": "stress_rating"}
GROUP_COLUMN, FILE_NAME = "participant", "simulated.csv"
# Mean shifts, in standard deviations of a trial.
PLANTED_EFFECTS = {"heart_mean": 1.3, "skin_peaks": 1.1, "pupil_sd": 1.0, "breath_range": -1.0}
CLINIC_PLANTED_EFFECTS = {"heart_sd": -1.3, "pupil_mean": 1.2}
SIMULATION_NOTE = f"These data are simulated. Only {', '.join(PLANTED_EFFECTS)} follow the target"

_SIGNALS = ("heart", "skin", "pupil", "breath", "temperature")
_STATISTICS = ("mean", "sd", "min", "max", "range", "slope", "peaks", "skew")
_N_PARTICIPANTS, _N_TRIALS, _N_RECORDINGS = 24, 8, 3


def simulate(seed: int = 0, task: str = DEFAULT_TASK) -> pd.DataFrame:
    """Return a simulated repeated-measures study of stress.

    Each participant has a random intercept for every feature. With `task="classes"`, rest and stress trials come in
    random order; with `task="continuous"`, each trial has a stress rating.
    """
    rng = np.random.default_rng(seed)
    names = [f"{signal}_{statistic}" for signal in _SIGNALS for statistic in _STATISTICS]
    groups = np.repeat(np.arange(_N_PARTICIPANTS), _N_TRIALS)
    stress: np.ndarray = rng.permuted(np.tile(np.arange(_N_TRIALS) % 2, (_N_PARTICIPANTS, 1)), axis=1).ravel()
    values = rng.normal(size=(len(groups), len(names))) + 0.6 * rng.normal(size=(_N_PARTICIPANTS, len(names)))[groups]
    outcome = np.where(stress, "stress", "rest")
    if task == "continuous":
        stress = 0.45 * rng.normal(size=len(groups)) + 0.35 * rng.normal(size=_N_PARTICIPANTS)[groups]
        outcome = (50 + 25 * stress).round(1)
    values += np.outer(stress, [PLANTED_EFFECTS.get(name, 0) for name in names])
    columns = {GROUP_COLUMN: [f"p{group + 1:02}" for group in groups], TARGET_COLUMNS[task]: outcome}
    return pd.DataFrame(columns | dict(zip(names, values.round(4).T, strict=True)))


def simulate_clinic(seed: int, n_participants: int = 100) -> pd.DataFrame:
    """Return a simulated case-control study in which age is a confounder.

    Patients are older, and the skin features depend on age. Only `CLINIC_PLANTED_EFFECTS` depend on the diagnosis.
    """
    rng = np.random.default_rng(seed)
    names = [f"{signal}_{statistic}" for signal in _SIGNALS for statistic in _STATISTICS[:3]]
    groups = np.repeat(np.arange(n_participants), _N_RECORDINGS)
    is_patient = np.arange(n_participants) < 0.4 * n_participants
    age = rng.normal(size=n_participants) + is_patient
    group_means = 0.7 * rng.normal(size=(n_participants, len(names)))
    group_means += np.outer(age, [name.startswith("skin") for name in names])
    group_means += np.outer(is_patient, [CLINIC_PLANTED_EFFECTS.get(name, 0) for name in names])
    values = group_means[groups] + 0.7 * rng.normal(size=(len(groups), len(names)))
    columns = {
        GROUP_COLUMN: [f"c{seed}-{group + 1:03}" for group in range(n_participants)],
        "diagnosis": np.where(is_patient, "patient", "control"),
        "age": (58 + 9 * age).round().astype(int),
        "sex": rng.choice(["female", "male"], n_participants),
    }
    columns = {name: np.asarray(column)[groups] for name, column in columns.items()}
    return pd.DataFrame(columns | dict(zip(names, values.round(4).T, strict=True)))


def build_tutorial_tables(task: str) -> dict[str, pd.DataFrame]:
    """Return the tutorial's tables, keyed by file name."""
    clinics = {"clinic.csv": simulate_clinic(1), "other-clinic.csv": simulate_clinic(2, 60)}
    return {FILE_NAME: simulate(task=task), **clinics}
