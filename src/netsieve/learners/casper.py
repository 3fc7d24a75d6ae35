"""Casper: a constructive cascade network, trained by progressive RPROP."""

from dataclasses import KW_ONLY, dataclass

from ..common.citations import TREADGOLD_1997, MethodDescription
from ..common.parameter_validation import validate_range
from ..common.seeds import RandomStateLike
from ..kernels.training_config import CASPER
from . import network_estimator
from .network_estimator import ClassWeight, NetworkClassifier, NetworkEstimator, NetworkRegressor


@dataclass(repr=False, eq=False)  # scikit-learn supplies the repr, and compares by identity
class _Casper(NetworkEstimator):
    hidden: int = 5
    _: KW_ONLY
    activation: str = "tanh"
    loss: str = "squared_error"
    period: float = 15
    period_per_unit: float = 0.5
    tol: float | None = 0.01
    max_epochs: int = 2000
    loss_floor: float = 1e-3
    weight_decay: float = 1e-4
    annealing: float = 0.01
    steps: tuple[float, float, float] = (0.2, 0.005, 0.001)
    step_factors: tuple[float, float] = (0.5, 1.2)
    step_limits: tuple[float, float] = (1e-6, 50.0)
    weight_ranges: tuple[float, float] = (0.7, 0.1)
    random_state: RandomStateLike = None

    def _build_config_fields(self) -> dict[str, float]:
        validate_range("period", self.period, 1)
        settings = {"period": self.period, "period_per_unit": self.period_per_unit, "annealing": self.annealing}
        step_fields = "step_into_new", "step_from_new", "step_elsewhere"
        range_fields = "initial_range", "new_unit_range"
        settings |= network_estimator.unpack_parameter("steps", self.steps, step_fields)
        settings |= network_estimator.unpack_parameter("weight_ranges", self.weight_ranges, range_fields)
        if self.tol is not None:
            settings["loss_floor"] = self.loss_floor
        for name, value in settings.items():
            validate_range(name, value, 0)
        settings["schedule"] = CASPER
        return settings | network_estimator.build_rprop_fields(self.step_factors, self.step_limits)

    def _describe_network(self, units: str) -> MethodDescription:
        return MethodDescription(f"a Casper network (Treadgold and Gedeon, 1997) of up to {units}", (TREADGOLD_1997,))


@dataclass(repr=False, eq=False, kw_only=True)
class CasperClassifier(NetworkClassifier, _Casper):
    """The cascade network of Treadgold and Gedeon (1997). The defaults are Luo's (2020).

    Each hidden unit is connected to the inputs and to all earlier units. Whenever the loss stalls, a unit is installed,
    and training continues with large step sizes for the new unit and small ones for the others.

    Parameters
    ----------
    hidden : int
        The maximum number of hidden units.
    activation : {"tanh", "sigmoid", "relu"}
        The activation function of the hidden units.
    loss : {"cross_entropy", "arctanh", "squared_error"}
        The loss function. The outputs are softmax, sigmoid and tanh, respectively.
    period, period_per_unit : float
        The loss is checked every floor(period + period_per_unit * units) epochs. The paper calls the second P.
    tol : float or None
        A relative decrease in loss below `tol` in one period is a stall. None trains each size for `max_epochs`.
    max_epochs : int
        The maximum number of epochs at each network size.
    loss_floor : float
        Training ends below this mean loss, since on separable data it would decrease indefinitely. Ignored if `tol` is
        None.
    weight_decay, annealing : float
        Adds weight_decay * w * |w| * 2 ** (-annealing * t) to the gradient of the mean loss, t epochs after a unit is
        installed. For the paper's k on a summed loss, pass k / n_samples.
    steps : (float, float, float)
        RPROP's step sizes after a unit is installed: into the new unit, from it to the outputs, and elsewhere.
    step_factors : (float, float)
        The factors by which a step size shrinks and grows.
    step_limits : (float, float)
        The minimum and maximum step size.
    weight_ranges : (float, float)
        The maximum magnitude of the initial weights, and of a new unit's weights.
    class_weight : None, "balanced" or dict
        The weight of each class in the loss. "balanced" gives every class the same total weight.
    random_state : int, RandomState or None
        The seed of the initial weights.

    Attributes
    ----------
    classes_, network_, n_iter_, feature_importances_
        As in `FeedForwardClassifier`.
    n_hidden_ : int
        The number of hidden units installed.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> CasperClassifier(random_state=0).fit(X, y).predict(X).tolist()
    [0, 1, 1, 0]
    """

    loss: str = "cross_entropy"
    class_weight: ClassWeight = None


class CasperRegressor(NetworkRegressor, _Casper):
    """`CasperClassifier` with one linear output, and no `class_weight`.

    Parameters
    ----------
    hidden, activation, period, period_per_unit, tol, max_epochs, loss_floor, weight_decay, annealing
        As in `CasperClassifier`.
    steps, step_factors, step_limits, weight_ranges, random_state
        As in `CasperClassifier`.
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
    >>> CasperRegressor(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """
