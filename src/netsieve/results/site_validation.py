"""The performance at each held-out site, and what it implies for a new one."""

from pydantic import Field

from ..common.versioned_documents import FrozenModel
from .assessment import Subgroup
from .components import Estimate

MIN_SITE_SIZE = 10  # subjects


class SiteResult(Subgroup):
    """The scores and calibration of one site, from models that never saw it."""

    observed: list[float]  # the proportion of each class, or the mean outcome
    predicted: list[float]  # the mean probability of each class, or the mean prediction
    calibration_slope: float | None  # 1 is ideal, and less means that predictions are too extreme


class SiteValidation(FrozenModel):
    """An internal-external cross-validation. The headline's score is a weighted mean of the sites' scores."""

    sites: list[SiteResult] = Field(min_length=2)
    new_site_interval: tuple[float, float] | None  # the 95% prediction interval; null with under four scored sites
    score_without_offsets: float | None = None  # for a continuous outcome, after removing each site's mean error

    @property
    def scores(self) -> list[Estimate]:
        """The scores of the sites that are large enough to interpret."""
        return [site.score for site in self.sites if site.score and site.n_people >= MIN_SITE_SIZE]
