"""Fit a detector, and calibrate its novelty threshold on holdout flows."""

import math
from dataclasses import replace

import numpy as np

from ids_core.config import NoveltyConfig, TwoStageParams
from ids_core.detection.detector import CalibrationData, Detector, HoldoutCounts, HoldoutScores, Proportion
from ids_core.detection.novelty import BenignProfile, NoveltyDetector, TrainingRange
from ids_core.estimators import EstimatorConfig
from ids_core.evaluation import FittedModel, Predictions, fit_encoder, fit_model
from ids_core.exceptions import InputError
from ids_core.preprocessing import FeatureIndices, Split
from ids_core.recommendation import NO_FOLD, TEST_FOLD, VALIDATION_FOLD, compute_daily_benign_count, get_tuning_split
from ids_core.utils import BoolArray, FloatArray, IntArray, format_list, run_concurrently

_MAX_HOLDOUT_SAMPLE_SIZE = 20_000
_MAX_NOVELTY_THRESHOLD = float(np.finfo(float).max)
"""The threshold is kept finite, so that a flow with an infinite novelty score is still novel."""
ATTACK_MODEL_CONFIG = EstimatorConfig.from_name("two", TwoStageParams(depth=1))
"""A single-stage detector uses this attack-or-benign model. Its second stage is unused, so its depth is minimal."""


def fit_detector(split: Split, feature_names: tuple[str, ...], config: EstimatorConfig) -> Detector:
    """Fit the models of a detector. It has no cutoff or novelty threshold until it is calibrated."""
    dataset = split.dataset
    if unknown_names := [name for name in feature_names if name not in dataset.feature_names]:
        raise InputError(f"The detector requires features that are not in the dataset: {format_list(unknown_names)}.")
    feature_indices = fit_encoder(split, tuple(map(dataset.feature_names.index, feature_names)), config).feature_indices

    def fit_portable_model(model_config: EstimatorConfig) -> FittedModel:
        return fit_model(split, feature_indices, model_config).to_portable()

    x_benign = sample_benign_holdout(split, feature_indices)
    has_benign_and_attack_rows = len(np.unique(dataset.is_benign[split.train.y])) == 2
    if not has_benign_and_attack_rows or not len(x_benign):
        return _create_detector(split, feature_names, config, fit_portable_model(config))

    def fit_novelty_detector(attack_model: FittedModel) -> tuple[NoveltyDetector, FloatArray]:
        return NoveltyDetector.fit_and_score(split, feature_indices, attack_model, x_benign)

    if config.spec.is_two_stage:
        model = fit_portable_model(config)
        novelty_detector, benign_novelty_scores = fit_novelty_detector(model)
    else:
        model, (novelty_detector, benign_novelty_scores) = run_concurrently(
            lambda: fit_portable_model(config),
            lambda: fit_novelty_detector(fit_portable_model(ATTACK_MODEL_CONFIG)),
        )

    def score_holdout(x: FloatArray, novelty_scores: FloatArray) -> HoldoutScores:
        predictions = Predictions.from_probabilities(model.predict_proba(x), split.benign_class_indices)
        return HoldoutScores(predictions, novelty_scores)

    tuning_split = get_tuning_split(split)
    # Local attacks are in no fold, but one can duplicate a row of the validation fold.
    is_tuned_on = np.isin(tuning_split.group_ids, tuning_split.group_ids[tuning_split.fold_indices == VALIDATION_FOLD])
    is_local_attack = split.local_holdout_mask & ~dataset.is_benign[tuning_split.y]
    x_attacks = _take_holdout_rows(split, feature_indices, _sample_indices(is_local_attack & ~is_tuned_on))
    attack_scores = score_holdout(x_attacks, novelty_detector.score_samples(x_attacks)) if len(x_attacks) else None
    return replace(
        _create_detector(split, feature_names, config, model),
        novelty_detector=novelty_detector,
        benign_profile=BenignProfile.from_split(split, feature_indices),
        calibration_data=CalibrationData(score_holdout(x_benign, benign_novelty_scores), attack_scores),
    )


def _create_detector(split: Split, names: tuple[str, ...], config: EstimatorConfig, model: FittedModel) -> Detector:
    dataset, feature_indices = split.dataset, model.encoder.feature_indices
    return Detector(
        feature_names=tuple(name for name in dataset.feature_names if name in names),
        features=tuple(dataset.features[index] for index in feature_indices),
        scaler=split.scaler.select_features(feature_indices),
        model=model,
        classes=dataset.classes,
        trained_class_indices=split.trained_class_indices,
        benign_class_indices=split.benign_class_indices,
        meter_profile=dataset.meter_profile,
        training_columns=tuple(dataset.input_flows.common_columns),
        is_simulated=dataset.flows.is_simulated,
        is_trained_on_rare=config.spec.is_two_stage,
        training_range=TrainingRange.from_split(split, feature_indices),
    )


def sample_benign_holdout(split: Split, feature_indices: FeatureIndices) -> FloatArray:
    """Sample the scaled benign rows on which false positives are measured."""
    return _take_holdout_rows(split, feature_indices, _sample_benign_indices(split))


def _sample_benign_indices(split: Split) -> IntArray:
    tuning_split = get_tuning_split(split)
    return _sample_indices(tuning_split.is_benign[tuning_split.y] & (tuning_split.fold_indices != NO_FOLD))


def _sample_indices(mask: BoolArray) -> IntArray:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(mask))[:_MAX_HOLDOUT_SAMPLE_SIZE])


def _take_holdout_rows(split: Split, feature_indices: FeatureIndices, indices: IntArray) -> FloatArray:
    """Return the scaled rows at `indices` into the test rows followed by the extra holdout rows."""
    test_count = len(split.test.y)
    x_test = split.test.x[np.ix_(indices[indices < test_count], np.array(feature_indices))]
    x_extra = split.extra_holdout.x[np.ix_(indices[indices >= test_count] - test_count, np.array(feature_indices))]
    return np.vstack([x_test, x_extra])


def calibrate_detector(
    split: Split, detector: Detector, title: str, cutoff: float | None, config: NoveltyConfig
) -> Detector:
    """Set the cutoff and the novelty threshold of a fitted detector, and drop its calibration data."""
    data = detector.calibration_data
    detector = replace(detector, title=title, cutoff=cutoff, calibration_data=None)
    if data is None:
        return detector

    def predict_alerts(scores: HoldoutScores) -> BoolArray:
        return ~np.isin(scores.predictions.predict_classes(cutoff), detector.benign_class_indices)

    threshold = _compute_novelty_threshold(split, data.benign.novelty_scores, predict_alerts(data.benign), config)

    def count_flagged_flows(scores: HoldoutScores, rows: BoolArray | slice = slice(None)) -> HoldoutCounts:
        is_alert = predict_alerts(scores)[rows]
        is_novel = ~is_alert & (scores.novelty_scores[rows] > threshold)
        return HoldoutCounts(*(Proportion(int(mask.sum()), len(mask)) for mask in (is_alert, is_novel)))

    is_counted = _select_counted_rows(split)[_sample_benign_indices(split)]
    return replace(
        detector,
        novelty_threshold=threshold,
        benign_holdout_counts=count_flagged_flows(data.benign, is_counted) if is_counted.any() else None,
        local_attack_counts=count_flagged_flows(data.local_attacks) if data.local_attacks else None,
    )


def _select_counted_rows(split: Split) -> BoolArray:
    """Return the mask of the test fold, without the duplicates of training rows that stored local traffic can have."""
    tuning_split = get_tuning_split(split)
    is_counted: BoolArray = tuning_split.fold_indices == TEST_FOLD
    if split.local_traffic:
        is_counted &= ~np.isin(tuning_split.group_ids, split.dataset.duplicate_group_ids[split.train.real_row_indices])
    return is_counted


def _compute_novelty_threshold(split: Split, scores: FloatArray, is_alert: BoolArray, config: NoveltyConfig) -> float:
    """Return the novelty score that no more benign holdout flows exceed than `config` allows."""
    if not config.unfamiliar:
        return np.inf
    if is_alert.all():
        return _MAX_NOVELTY_THRESHOLD
    # A new flow is as likely as any holdout flow to score highest, so each type of flag reserves one unseen flow.
    flow_count = len(scores) + 1
    if split.local_traffic and config.aim == "budget":
        allowed_rate = config.budget / max(compute_daily_benign_count(split.dataset, config), 1)
        allowed_count = math.floor(allowed_rate * flow_count) - int(is_alert.sum()) - 2
    else:
        allowed_count = math.floor(config.unfamiliar * flow_count) - 1
    descending_scores = np.sort(scores[~is_alert])[::-1]
    if allowed_count >= len(descending_scores):
        return 0.0
    return min(float(descending_scores[max(allowed_count, 0)]), _MAX_NOVELTY_THRESHOLD)
