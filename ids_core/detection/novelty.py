"""Measure how far flows are from the training rows: novelty scores, out-of-range values and deviations."""

from dataclasses import dataclass

import numpy as np

from ids_core.datasets import Feature
from ids_core.evaluation import FittedModel, Predictions
from ids_core.preprocessing import FeatureIndices, FeatureScaler, Split, compute_one_hot_widths, one_hot_encode
from ids_core.utils import BoolArray, FloatArray, IntArray, check_cancelled, find_unique_rows

_LANDMARKS_PER_ROUND, _WEIGHTED_ROUND_COUNT = 250, 7
_MAX_BENIGN_SAMPLE_SIZE, _MAX_OVERALL_SAMPLE_SIZE = 35_000, 5_000
_DISTANCE_BATCH_SIZE = 256
"""The products of this many points with all landmarks fit in the processor's cache."""
_CATEGORY_DISTANCE = 10
"""Two values of a categorical feature are this many standard deviations apart."""
_OUT_OF_RANGE_MARGIN = 0.5
"""A value is out of range if it lies beyond the training range by more than this fraction of that range."""
_TAIL_FRACTION = 0.05
"""A typical range excludes this fraction at each end, and a typical category has at least this frequency."""


def _compute_signed_log(values: FloatArray) -> FloatArray:
    return np.asarray(np.copysign(np.log1p(np.abs(values)), values))


@dataclass(frozen=True, eq=False)
class NoveltyTransformer:
    """The transformer maps scaled rows to signed logarithms of the original values, standardized on benign flows."""

    scaler: FeatureScaler
    mean: FloatArray
    scale: FloatArray
    one_hot_widths: IntArray

    @staticmethod
    def fit(scaler: FeatureScaler, x_benign: FloatArray, x_all: FloatArray) -> "NoveltyTransformer":
        """Fit on scaled rows. A feature's scale is at least a tenth of its standard deviation in `x_all`."""
        benign_logs = _compute_signed_log(x_benign * scaler.data_range + scaler.data_min)
        all_logs = _compute_signed_log(x_all * scaler.data_range + scaler.data_min)
        scale = np.maximum(benign_logs.std(axis=0), all_logs.std(axis=0) / 10)
        one_hot_widths = compute_one_hot_widths(x_benign, scaler.is_categorical)
        return NoveltyTransformer(scaler, benign_logs.mean(axis=0), np.where(scale > 0, scale, 1), one_hot_widths)

    def transform(self, x_scaled: FloatArray) -> FloatArray:
        """Return a float32 point per row, with the categorical features one-hot encoded."""
        logs = _compute_signed_log(x_scaled * self.scaler.data_range + self.scaler.data_min)
        points: FloatArray = (logs - self.mean) / self.scale
        is_categorical = self.one_hot_widths > 0
        points[:, is_categorical] = x_scaled[:, is_categorical]
        points = one_hot_encode(points.clip(-1e6, 1e6), self.one_hot_widths)
        points[:, np.count_nonzero(~is_categorical) :] *= _CATEGORY_DISTANCE
        return np.asarray(points, np.float32)


def _compute_nearest_distances(points: FloatArray, landmarks: FloatArray) -> FloatArray:
    """Return the distance from each point to the nearest landmark."""
    half_squared_norms = np.einsum("ij,ij->i", landmarks, landmarks) / 2
    distances = np.empty(len(points))
    for start in range(0, len(points), _DISTANCE_BATCH_SIZE):
        check_cancelled()
        batch = points[start : start + _DISTANCE_BATCH_SIZE]
        similarities = batch @ landmarks.T
        similarities -= half_squared_norms
        # The distance is recomputed exactly, because the rounding of the matrix product depends on the other rows.
        offsets = batch - landmarks[similarities.argmax(axis=1)]
        distances[start : start + len(batch)] = np.sqrt(np.einsum("ij,ij->i", offsets, offsets, dtype=float))
    return distances.round(2)


def _select_landmarks(points: FloatArray) -> FloatArray:
    """Sample one round uniformly, and each further round by the squared distance to the landmarks so far."""
    rng = np.random.default_rng(0)
    points = rng.permutation(points[find_unique_rows(points)[0]])
    rounds = [points[:_LANDMARKS_PER_ROUND]]
    distances = np.full(len(points), np.inf)
    for _ in range(_WEIGHTED_ROUND_COUNT):
        distances = np.minimum(distances, _compute_nearest_distances(points, rounds[-1]))
        count = min(_LANDMARKS_PER_ROUND, int(np.count_nonzero(distances)))
        if not count:
            break
        rounds.append(points[rng.choice(len(points), count, replace=False, p=distances**2 / (distances @ distances))])
    return np.vstack(rounds)


def compute_p_values(values: FloatArray, reference: FloatArray, pseudocount: int) -> FloatArray:
    """Return the fraction of the sorted `reference` that is at least each value, with `pseudocount` added."""
    tail_counts = len(reference) - np.searchsorted(reference, values)
    return np.asarray((tail_counts + pseudocount) / (len(reference) + pseudocount))


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """The model estimates how rare a flow's landmark distance and attack probability are in the benign holdout."""

    transformer: NoveltyTransformer
    landmarks: FloatArray
    """Distances are measured to these transformed benign training flows."""
    attack_model: FittedModel
    attack_feature_indices: list[int]
    benign_class_indices: tuple[int, ...]
    reference_distances: FloatArray
    """The landmark distances of the benign holdout flows are stored in sorted order."""
    reference_probabilities: FloatArray
    """The attack probabilities of the benign holdout flows are stored in sorted order."""

    @staticmethod
    def fit_and_score(
        split: Split, feature_indices: FeatureIndices, attack_model: FittedModel, x_holdout: FloatArray
    ) -> tuple["NoveltyDetector", FloatArray]:
        """Return a fitted detector and the leave-one-out novelty scores of the scaled benign rows `x_holdout`."""
        rng = np.random.default_rng(0)

        def sample_rows(mask: BoolArray, max_count: int) -> FloatArray:
            is_real = mask & ~split.train.is_synthetic  # A user's sampler may have replaced every real row.
            row_indices = rng.permutation(np.flatnonzero(is_real if is_real.any() else mask))[:max_count]
            return np.asarray(split.train.x[np.ix_(row_indices, np.array(feature_indices))])

        x_benign = sample_rows(split.dataset.is_benign[split.train.y], _MAX_BENIGN_SAMPLE_SIZE)
        x_all = sample_rows(np.ones(len(split.train.y), bool), _MAX_OVERALL_SAMPLE_SIZE)
        transformer = NoveltyTransformer.fit(split.scaler.select_features(feature_indices), x_benign, x_all)
        landmarks = _select_landmarks(transformer.transform(x_benign))
        distances = _compute_nearest_distances(transformer.transform(x_holdout), landmarks)
        attack_feature_indices = [feature_indices.index(index) for index in attack_model.encoder.feature_indices]
        benign_indices = split.benign_class_indices
        probabilities = predict_attack_probability(attack_model, x_holdout[:, attack_feature_indices], benign_indices)
        references = np.sort(distances), np.sort(probabilities)
        detector = NoveltyDetector(
            transformer, landmarks, attack_model, attack_feature_indices, benign_indices, *references
        )
        scores = detector._compute_scores(distances, probabilities, pseudocount=0)
        if np.count_nonzero(distances == distances.max()) == 1:
            scores[distances.argmax()] = np.inf
        return detector, scores

    def score_samples(
        self, x_scaled: FloatArray, threshold: float = -np.inf, probabilities: FloatArray | None = None
    ) -> FloatArray:
        """Return a novelty score per row. A score above `threshold` is exact, and any other is an upper bound.

        A caller that already has the attack `probabilities` of `attack_model` passes them, to spare the prediction.
        """
        points = self.transformer.transform(x_scaled)
        if probabilities is None:
            x_attack_model = x_scaled[:, self.attack_feature_indices]
            probabilities = predict_attack_probability(self.attack_model, x_attack_model, self.benign_class_indices)
        # The first round of landmarks is enough to show that most flows are below the threshold.
        distance_bounds = _compute_nearest_distances(points, self.landmarks[:_LANDMARKS_PER_ROUND])
        scores = self._compute_scores(distance_bounds, probabilities)
        is_candidate = scores > threshold
        distances = _compute_nearest_distances(points[is_candidate], self.landmarks)
        scores[is_candidate] = self._compute_scores(distances, probabilities[is_candidate])
        return scores

    def _compute_scores(self, distances: FloatArray, probabilities: FloatArray, pseudocount: int = 1) -> FloatArray:
        distance_p_values = compute_p_values(distances, self.reference_distances, pseudocount)
        attack_p_values = compute_p_values(probabilities, self.reference_probabilities, pseudocount)
        # Ranks cannot measure how far a flow lies beyond all holdout flows, so the score of such a flow is infinite.
        return np.where(distances > self.reference_distances[-1], np.inf, -np.log(distance_p_values * attack_p_values))


def predict_attack_probability(model: FittedModel, x: FloatArray, benign_indices: tuple[int, ...]) -> FloatArray:
    """Return the probability that each scaled row of `x` is in none of the classes `benign_indices`."""
    return Predictions.from_probabilities(model.predict_proba(x), benign_indices).attack_probability


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """The bounds span each feature's scaled range in the training rows, widened by `_OUT_OF_RANGE_MARGIN`."""

    lower_bounds: FloatArray
    upper_bounds: FloatArray
    has_missing_values: BoolArray

    @staticmethod
    def from_split(split: Split, feature_indices: FeatureIndices) -> "TrainingRange":
        """Compute the ranges. The scaler is fitted without the local traffic, which can therefore extend them."""
        scaler, row_indices = split.scaler.select_features(feature_indices), split.train.row_indices
        first_local_index = split.local_traffic.first_row_index if split.local_traffic else len(split.dataset.x)
        x_local = split.dataset.x[row_indices[row_indices >= first_local_index]][:, feature_indices]
        x_scaled = scaler.transform(x_local)
        minimums, maximums = x_scaled.min(axis=0, initial=0), x_scaled.max(axis=0, initial=1)
        margins = _OUT_OF_RANGE_MARGIN * (maximums - minimums)
        upper_bounds = maximums + margins
        for index, ranks in enumerate(scaler.category_ranks):
            if ranks is not None:  # The last rank stands for all categories that the scaler was not fitted on.
                upper_bounds[index] = x_scaled[:, index].max(initial=ranks.max() - 1)
        has_missing_values = (scaler.missing_fill_values < 0) | np.isnan(x_local).any(axis=0)
        return TrainingRange(minimums - margins, upper_bounds, has_missing_values)

    def is_out_of_range(self, x: FloatArray, x_scaled: FloatArray) -> BoolArray:
        """Return the mask of the values that are out of bounds, or missing where no training value is missing."""
        is_out_of_bounds = (x_scaled < self.lower_bounds) | (x_scaled > self.upper_bounds)
        return np.asarray(is_out_of_bounds | (np.isnan(x) & ~self.has_missing_values))


@dataclass(frozen=True, eq=False)
class BenignProfile:
    """The profile records the typical range of each feature among benign flows, in the units of the input files."""

    features: tuple[Feature, ...]
    lower_bounds: FloatArray
    upper_bounds: FloatArray
    scale: FloatArray
    """Each entry is the standard deviation of a feature's signed logarithms."""
    frequent_categories: dict[int, IntArray]
    """The index of each categorical feature maps to the codes of its typical categories."""

    @staticmethod
    def from_split(split: Split, feature_indices: FeatureIndices) -> "BenignProfile":
        """Profile the real benign training flows, or only the local ones if `split` has local traffic."""
        row_indices = split.train.source_row_indices
        row_indices = row_indices[split.dataset.is_benign[split.dataset.y[row_indices]]]
        if split.local_traffic:
            row_indices = row_indices[row_indices >= split.local_traffic.first_row_index]
        x = split.dataset.x[np.ix_(row_indices, np.array(feature_indices))]
        columns = [column[np.isfinite(column)] if np.isfinite(column).any() else np.zeros(1) for column in x.T]
        quantiles = [_TAIL_FRACTION, 1 - _TAIL_FRACTION]
        bounds = np.array([np.quantile(column, quantiles, method="nearest") for column in columns])
        scale = np.array([max(_compute_signed_log(column).std(), 0.5) for column in columns])
        features = tuple(split.dataset.features[index] for index in feature_indices)
        frequent_categories: dict[int, IntArray] = {}
        for index, feature in enumerate(features):
            if feature.value_type == "category":
                frequencies = np.bincount(x[:, index].astype(int)) / len(x)
                frequent_categories[index] = np.flatnonzero(frequencies >= min(_TAIL_FRACTION, frequencies.max()))
        return BenignProfile(features, bounds[:, 0], bounds[:, 1], scale, frequent_categories)

    def compute_deviations(self, flow: FloatArray) -> FloatArray:
        """Return how far each value of `flow` is outside its typical range, in units of `scale`."""
        logs = _compute_signed_log(np.where(np.isfinite(flow), flow, self.lower_bounds))
        clipped_logs = logs.clip(_compute_signed_log(self.lower_bounds), _compute_signed_log(self.upper_bounds))
        deviations: FloatArray = np.abs(logs - clipped_logs) / self.scale
        for index, categories in self.frequent_categories.items():
            deviations[index] = 0 if flow[index] in categories else 1
        return deviations
