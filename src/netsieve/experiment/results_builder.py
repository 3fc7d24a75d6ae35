"""Builds a study's results and its saved model from the finished work items."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..common.version import get_versions
from ..inference import permutation_statistics
from ..inference.prediction_intervals import fit_interval_curves
from ..inference.sequential_test import NullDistribution
from ..results import Arm, PermutationTest, StudyResults
from ..results.conclusion import Conclusion
from ..saved.model import Model, SavedOutcome
from ..saved.predictor_schema import SavedPredictor
from ..targets.prevalence import MODEL_THRESHOLD_NOTE, Prevalence
from .analysis.arm_summaries import ArmSummarizer
from .analysis.feature_statistics import describe_features
from .analysis.site_scores import validate_sites
from .execution.prior_calibration import compute_prevalence
from .execution.study_runner import StudyOutcomes, TrainingTotals
from .messages import findings_text
from .messages.comparison_text import describe_comparisons
from .messages.verdict_text import format_verdict
from .planning.ablation_sets import resolve_ablation_sets
from .planning.arms import list_forced_features
from .planning.covariate_baseline import fit_covariate_baseline
from .planning.plan import HEADLINE
from .study import Study

_NO_MODEL_REMARK = (
    "There is no saved model. Only networks and linear models are saved, since other kinds keep training rows or"
    " need pickling."
)


@dataclass(frozen=True)
class ResultsBuilder:
    """Builder of a study's results and saved model.

    The unpermuted `outcomes` are summarised once, so that figures can be drawn while the permutations run.
    """

    study: Study
    outcomes: StudyOutcomes

    @cached_property
    def _summarizer(self) -> ArmSummarizer:
        return ArmSummarizer(self.study.plan, self.study.table, self.outcomes)

    @cached_property
    def _arms_before_test(self) -> list[Arm]:
        return [self._summarizer.summarize_arm(index) for index in range(len(self.study.plan.arms))]

    @cached_property
    def _prevalence(self) -> Prevalence | None:
        plan = self.study.plan
        adjustment = self.outcomes.final_fits[HEADLINE].prior_adjustment
        return compute_prevalence(plan, plan.data, adjustment) if plan.data.target.spec.has_probabilities else None

    @property
    def _predictor(self) -> SavedPredictor | None:
        final_fit = self.outcomes.final_fits[HEADLINE].final_fit_details
        assert final_fit is not None
        return final_fit.predictor

    @cached_property
    def _fields_before_test(self) -> dict[str, Any]:
        """The fields of `StudyResults` that do not depend on the permutation test."""
        study, summarizer = self.study, self._summarizer
        settings, table, evidence = study.settings, study.table, study.association_tests
        feature_test = findings_text.build_feature_test(evidence, study.data_summary, table.features)
        forced, headline = list_forced_features(settings, table), self._arms_before_test[HEADLINE]
        features = describe_features(study.plan.data, table, headline, evidence, feature_test, forced)
        writer = findings_text.FindingsWriter(evidence, features, study.data_summary, table.target.spec)
        return {
            "format": StudyResults.get_latest_format(),
            "task": table.target.task,
            "findings": writer.build_findings(),
            "pair_findings": writer.build_pair_findings(),
            "feature_test": feature_test,
            "ablation": summarizer.summarize_ablations(resolve_ablation_sets(settings, table)),
            "gain_over_covariates": summarizer.estimate_gain_over_covariates(),
            "people": summarizer.headline.assess_subjects(),
            "subgroups": summarizer.headline.assess_subgroups(),
            "site_validation": validate_sites(summarizer.headline),
            "class_shares": self._prevalence.priors.tolist() if self._prevalence else [],
            "has_model": self._predictor is not None,
            "data": study.data_summary,
            "design": study.design,
            "baselines": summarizer.summarize_baselines(),
            "settings": settings.to_json_dict(),
            "command": settings.format_command(study.files or ["TABLE"], seed=settings.seed),
            "versions": get_versions(),
            "features": features,
            "predictions": summarizer.build_row_predictions(),
        }

    def _add_null_distribution(self, index: int, null: NullDistribution | None) -> Arm:
        arm = self._arms_before_test[index]
        if null is None or not null.test.completed_count or index >= self.study.plan.n_tested_arms:
            return arm
        stabilities = null.values[permutation_statistics.compute_stabilities][:, index]
        fields = {
            "p_value": float(max(null.test.p_values[index], self.study.plan.permuter.compute_min_p_value())),
            "null_scores": null.values[permutation_statistics.compute_scores][:, index].round(6).tolist(),
            "null_as_good": [bool(matches[index]) for matches in null.test.exceedances],
            "stability_shuffled": None if np.isnan(stabilities).all() else float(np.nanmean(stabilities)),
        }
        return arm.model_copy(update=fields)

    def _summarize_test(self, null: NullDistribution | None) -> PermutationTest | None:
        if null is None or not null.test.completed_count:
            return None
        return PermutationTest(
            planned=self.study.permutation_count,
            done=null.test.completed_count,
            as_good=null.test.exceedance_counts[HEADLINE],
            adjusted=self.study.plan.n_tested_arms > 1,
        )

    def _iter_model_remarks(self) -> Iterator[str]:
        table = self.study.table
        if prevalence := self._prevalence:
            threshold = prevalence.describe_threshold(table.labels.names, table.positive)
            if self._summarizer.headline.has_custom_threshold:
                threshold = MODEL_THRESHOLD_NOTE
            yield f"{prevalence.describe_priors(table.labels.names, table.group_noun)} {threshold}"
        if self._predictor is None:
            yield _NO_MODEL_REMARK

    def build_results[Result: StudyResults](
        self, null: NullDistribution | None, totals: TrainingTotals, result_type: type[Result]
    ) -> Result:
        """Return the study's results as a `result_type`. `null` is None before the permutation test has run."""
        study, fields = self.study, self._fields_before_test
        arms = [self._add_null_distribution(index, null) for index in range(len(self._arms_before_test))]
        test, feature_test = self._summarize_test(null), fields["feature_test"]
        conclusion = Conclusion(
            arms=arms,
            baselines=fields["baselines"],
            gain=fields["gain_over_covariates"],
            data=study.data_summary,
            design=study.design,
            test=test,
            feature_test=feature_test,
            finding_count=len(fields["findings"]) + len(fields["pair_findings"]),
            spec=study.table.target.spec,
            site_validation=fields["site_validation"],
        )
        summary = " ".join([feature_test.summary, *map(str, conclusion.iter_finding_caveats())]).strip()
        comparisons = describe_comparisons(conclusion.headline, study.data_summary, conclusion.metric)
        return result_type(
            **fields | {"feature_test": feature_test.model_copy(update={"summary": summary})},
            answer=conclusion.answer,
            verdict=format_verdict(conclusion),
            remarks=[*map(str, conclusion.iter_remark_caveats()), *comparisons, *self._iter_model_remarks()],
            features_are_findings=conclusion.is_positive and conclusion.finding_count > 0,
            test=test,
            arms=arms,
            networks_trained=totals.network_count,
            epochs_trained=totals.epoch_count,
        )

    def _fit_prediction_intervals(self) -> SavedOutcome | None:
        data = self.study.plan.data
        if not data.target.spec.is_numeric:
            return None
        predictions = self.outcomes.observed.arms[HEADLINE].predictions.predicted_values
        curves = fit_interval_curves(predictions, data.target.values, data.grouping.subjects)
        return SavedOutcome.from_curves(data.target.values.mean(), curves)

    def build_model(self) -> Model | None:
        """Return the headline as refitted on all rows, or None if model.json cannot hold it."""
        if (predictor := self._predictor) is None:
            return None
        data, scaling = self.study.plan.data, self.study.plan.specs[HEADLINE].procedure.scaling
        return Model.from_saved_predictor(
            predictor,
            self.study.table,
            self.study.settings.scale_within_group,
            self._fit_prediction_intervals(),
            self._prevalence,
            self._arms_before_test[HEADLINE].estimate,
            fit_covariate_baseline(data, predictor, scaling) if data.n_covariates else None,
        )
