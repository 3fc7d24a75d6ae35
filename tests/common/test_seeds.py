import pytest

from netsieve.common.errors import StudyError
from netsieve.common.seeds import to_seed


@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_to_seed_accepts_range_limits(seed):
    assert to_seed(seed) == seed


@pytest.mark.parametrize("seed", [-1, 2**64, 10**400], ids=["negative", "too large", "beyond floats"])
def test_to_seed_raises_on_out_of_range_value(seed):
    with pytest.raises(StudyError, match="random_state must be an integer"):
        to_seed(seed)
