"""The default settings, and the presets that reproduce the papers' protocols."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Preset:
    """The values of the settings that a study does not specify."""

    select: tuple[str, ...] = ("auto", "none", "lda", "ga")
    model: tuple[str, ...] = ("ffnn",)
    hidden: tuple[int, ...] = (5,)
    parameters: dict[str, dict[str, object]] = field(default_factory=dict)  # Overrides of the defaults, by model name.
    class_weight: str | None = "balanced"
    scaling: str = "clipped"
    scoring: str | None = None  # The searches' metric. None selects the primary metric.
    ga: str = "luo"
    brute_runs: int = 3
    folds: int | str | None = None  # None chooses the folds from the table's design.


DEFAULT = Preset()
PRESETS = {
    "luo2020": Preset(
        select=("none", "lda", "ga"),
        model=("ffnn", "casper"),
        class_weight=None,
        scaling="robust",
        scoring="accuracy",
        folds="loo",
    ),
    "li2020": Preset(
        select=("none", "brute", "ga"),
        hidden=(20,),
        parameters={
            "ffnn": {"activation": "tanh", "loss": "squared_error", "solver": "gd", "max_epochs": 200, "tol": None}
        },
        class_weight=None,
        scaling="standard",
        scoring="accuracy",
        ga="li",
        brute_runs=20,
        folds=5,
    ),
}
