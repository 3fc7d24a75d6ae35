"""The models that a study can name. They are imported on first use, so that `--help` can list them."""

from pkgutil import resolve_name
from typing import Any

# Each has a Classifier and a Regressor.
NETWORKS = {"ffnn": "feedforward:FeedForward", "casper": "casper:Casper", "cascor": "cascor:CascadeCorrelation"}
DEFAULT_MODEL = "default"  # for comparing it with others
STANDARD_MODELS = ("logistic", "svm", "forest")  # from scikit-learn
MODELS = (*NETWORKS, *STANDARD_MODELS, DEFAULT_MODEL)


def build_named_network(name: str, task: str, class_weight: str | None, **parameters: object) -> Any:
    """Build the classifier or the regressor of `NETWORKS[name]`. Only a classifier receives `class_weight`."""
    family = f"{__package__}.{NETWORKS[name]}"
    if task == "classes":
        return resolve_name(f"{family}Classifier")(class_weight=class_weight, **parameters)
    return resolve_name(f"{family}Regressor")(**parameters)
