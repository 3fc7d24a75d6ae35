"""Cascade-Correlation: a constructive cascade network that freezes each unit when it is installed."""

from dataclasses import KW_ONLY, dataclass

from ..common.citations import MethodDescription
from ..common.parameter_validation import validate_range
from ..common.seeds import RandomStateLike
from ..common.text_formatting import format_count
from ..kernels.training_config import CASCOR
from . import network_estimator
from .network_estimator import ClassWeight, NetworkClassifier, NetworkEstimator, NetworkRegressor

_FAHLMAN_1990 = (
    "Fahlman, S. E. and Lebiere, C. (1990). The Cascade-Correlation learning architecture. Advances in Neural"
    " Information Processing Systems 2, 524-532."
)


@dataclass(repr=False, eq=False)  # scikit-learn supplies the repr, and compares by identity
class _CascadeCorrelation(NetworkEstimator):
    hidden: int = 5
    _: KW_ONLY
    candidates: int = 8
    activation: str = "tanh"
    loss: str = "squared_error"
    period: int = 20
    tol: float | None = 0.01
    max_epochs: int = 500
    loss_floor: float = 0.01
    weight_decay: float = 1e-6
    step: float = 0.1
    step_factors: tuple[float, float] = (0.5, 1.2)
    step_limits: tuple[float, float] = (1e-6, 50.0)
    weight_range: float = 1.0
    random_state: RandomStateLike = None

    def _build_config_fields(self) -> dict[str, float]:
        validate_range("candidates", self.candidates, 1, network_estimator.MAX_HIDDEN_UNITS, integer=True)
        validate_range("period", self.period, 1, integer=True)
        validate_range("step", self.step, 1e-9)
        for name in "weight_range", "loss_floor":
            validate_range(name, getattr(self, name), 0)
        settings = {
            "schedule": CASCOR,
            "candidates": self.candidates,
            "period": self.period,
            "step_into_new": self.step,
            "step_elsewhere": self.step,
            "initial_range": self.weight_range,
            "new_unit_range": self.weight_range,
            **network_estimator.build_rprop_fields(self.step_factors, self.step_limits),
        }
        if self.tol is not None:
            settings["loss_floor"] = self.loss_floor
        return settings

    def _describe_network(self, units: str) -> MethodDescription:
        text = (
            f"a Cascade-Correlation network (Fahlman and Lebiere, 1990) of up to {units}, trained by RPROP with a"
            f" pool of {format_count(self.candidates, 'candidate')}"
        )
        return MethodDescription(text, (_FAHLMAN_1990,))


@dataclass(repr=False, eq=False, kw_only=True)
class CascadeCorrelationClassifier(NetworkClassifier, _CascadeCorrelation):
    """The cascade network of Fahlman and Lebiere (1990), trained by RPROP in place of Quickprop.

    It starts with no hidden unit. Whenever the outputs' loss stalls, a pool of candidates is trained to maximise their
    covariance with the residuals. The best one is installed, and its incoming weights are frozen.

    Parameters
    ----------
    hidden : int
        The maximum number of hidden units.
    candidates : int
        The size of the candidate pool.
    activation, loss, loss_floor, step_factors, step_limits, class_weight, random_state
        As in `CasperClassifier`.
    period : int
        The number of epochs between checks of the loss, or of the best candidate's covariance with the residuals.
    tol : float or None
        A relative improvement below `tol` in one period is a stall. None trains every phase for `max_epochs`.
    max_epochs : int
        The maximum number of epochs in each phase: the outputs at one size, or one candidate pool.
    weight_decay : float
        Adds weight_decay * w * |w| to the gradient, for both outputs and candidates.
    step : float
        RPROP's step size at the start of each phase.
    weight_range : float
        The maximum magnitude of the initial weights.

    Attributes
    ----------
    classes_, network_, n_hidden_, feature_importances_
        As in `CasperClassifier`.
    n_iter_ : int
        The number of epochs run, including those of the candidate pools.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> CascadeCorrelationClassifier(random_state=0).fit(X, y).predict(X).tolist()
    [0, 1, 1, 0]
    """

    loss: str = "cross_entropy"
    class_weight: ClassWeight = None


class CascadeCorrelationRegressor(NetworkRegressor, _CascadeCorrelation):
    """`CascadeCorrelationClassifier` with one linear output, and no `class_weight`.

    Parameters
    ----------
    hidden, candidates, activation, period, tol, max_epochs, loss_floor, weight_decay
        As in `CascadeCorrelationClassifier`.
    step, step_factors, step_limits, weight_range, random_state
        As in `CascadeCorrelationClassifier`.
    loss : {"squared_error"}
        The mean squared error of y, standardised to a variance of 1.

    Attributes
    ----------
    network_ : Network
        The weights.
    n_hidden_, n_iter_ : int
        The number of hidden units in use, and of epochs run.
    feature_importances_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X, y = [[-1], [-0.5], [0], [0.5], [1]], [20, 5, 0, 5, 20]
    >>> CascadeCorrelationRegressor(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """
