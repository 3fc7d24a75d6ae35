import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from netsieve import score_subsets

X, Y = load_iris(return_X_y=True)
FRAME = pd.DataFrame(X, columns=list("abcd"))


def test_score_subsets_matches_series_by_label():
    series = pd.Series([True, False, False, False], index=list("dcba"))
    by_series, by_name, by_position = (score_subsets(GaussianNB(), FRAME, Y, [mask]) for mask in (series, ["d"], ["a"]))
    assert by_series == by_name != by_position


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (pd.DataFrame([{"a": True}, {"d": True}]), "got nan"),
        (pd.DataFrame({"a": [2]}), "got 2"),
        ([[2, 1, 0, 0]], "got 2"),
        ([[1, 0, 0, 0], [1, 0]], "same length"),
        ([[1, 0]], r"got shape \(1, 2\)"),
    ],
)
def test_score_subsets_raises_on_invalid_masks(masks, message):
    with pytest.raises(ValueError, match=message):
        score_subsets(GaussianNB(), FRAME, Y, masks)
