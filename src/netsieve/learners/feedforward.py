"""The feed-forward network."""

from dataclasses import KW_ONLY, dataclass

from ..common.citations import MethodDescription
from ..common.parameter_validation import validate_choice, validate_range
from ..common.seeds import RandomStateLike
from ..kernels.training_config import SOLVERS
from .network_estimator import ClassWeight, NetworkClassifier, NetworkEstimator, NetworkRegressor


@dataclass(repr=False, eq=False)  # scikit-learn supplies the repr, and compares by identity
class _FeedForward(NetworkEstimator):
    hidden: int = 5
    _: KW_ONLY
    activation: str = "tanh"
    loss: str = "squared_error"
    solver: str = "adam"
    learning_rate: float = 0.01
    max_epochs: int = 3000
    tol: float | None = 0.01
    check_every: int = 50
    weight_decay: float = 0.0
    direct: bool = False
    random_state: RandomStateLike = None

    def _build_config_fields(self) -> dict[str, float]:
        validate_choice("solver", self.solver, ("adam", "gd"))
        validate_range("learning_rate", self.learning_rate, 0)
        validate_range("check_every", self.check_every, 1, integer=True)
        return {
            "solver": SOLVERS.index(self.solver),
            "learning_rate": self.learning_rate,
            "period": self.check_every,
            "direct": self.direct,
        }

    def _describe_network(self, units: str) -> MethodDescription:
        solver = "Adam" if self.solver == "adam" else "gradient descent"
        epochs = f"{self.max_epochs} epochs" if self.tol is None else f"at most {self.max_epochs} epochs"
        training = f"trained on {self.loss.replace('_', ' ')} by full-batch {solver} for {epochs}"
        return MethodDescription(f"a feed-forward network of {units}, {training}")


@dataclass(repr=False, eq=False, kw_only=True)
class FeedForwardClassifier(NetworkClassifier, _FeedForward):
    """A network with one hidden layer, trained in full batches. The defaults are Luo's (2020).

    Parameters
    ----------
    hidden : int
        The number of hidden units.
    activation : {"sigmoid", "tanh", "relu"}
        The activation function of the hidden units.
    loss : {"cross_entropy", "squared_error", "arctanh"}
        The loss function. The outputs are softmax, tanh and sigmoid, respectively.
    solver : {"adam", "gd"}
        Adam, or gradient descent.
    learning_rate : float
        The solver's step size.
    max_epochs : int
        The maximum number of epochs.
    tol : float or None
        Stop when the relative decrease in training loss over `check_every` epochs is below `tol`. None runs
        `max_epochs` epochs.
    check_every : int
        The number of epochs between loss checks.
    weight_decay : float
        Adds weight_decay / 2 times the squared weights, excluding biases, to the mean loss.
    direct : bool
        Whether the inputs also connect directly to the outputs, so that a linear model is a special case.
    class_weight : None, "balanced" or dict
        The weight of each class in the loss. "balanced" gives every class the same total weight.
    random_state : int, RandomState or None
        The seed of the initial weights.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    network_ : Network
        The weights.
    n_iter_ : int
        The number of epochs run.
    feature_importances_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> FeedForwardClassifier(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    activation: str = "sigmoid"
    loss: str = "cross_entropy"
    class_weight: ClassWeight = None


class FeedForwardRegressor(NetworkRegressor, _FeedForward):
    """`FeedForwardClassifier` with one linear output, and no `class_weight`.

    Parameters
    ----------
    hidden, solver, learning_rate, max_epochs, tol, check_every, weight_decay, direct, random_state
        As in `FeedForwardClassifier`.
    activation : {"tanh", "sigmoid", "relu"}
        The default is tanh, since with sigmoids the initial loss decreases so slowly that training would often stop
        early.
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
    >>> FeedForwardRegressor(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """
