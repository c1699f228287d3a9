"""Define the resampler registry, and generate synthetic rows with imbalanced-learn."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from ids_core.config import MethodRegistry, SamplingConfig
from ids_core.estimators import NeighborSearch
from ids_core.preprocessing.transforms import compute_one_hot_widths, one_hot_encode
from ids_core.utils import BoolArray, FloatArray, IntArray, check_cancelled, reserve_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class ResamplerSpec:
    """A resampler spec describes one value of the setting `resampler`."""

    title: str
    sampler_class_name: str | None = None
    """The name refers to a class in `imblearn.over_sampling`, which is imported only when it is used."""
    params: dict[str, str] = field(default_factory=dict)
    has_k_neighbors: bool = False
    has_m_neighbors: bool = False
    has_class_weights: bool = False
    is_adaptive: bool = False
    """If true, each row gives new rows in proportion to its neighbors of other classes, as in ADASYN."""
    removes_tomek_links: bool = False

    @property
    def is_oversampler(self) -> bool:
        """Return whether the resampler raises classes to the targets of the sampling plan."""
        return self.sampler_class_name is not None


_BUILT_IN_RESAMPLERS = {
    "none": ResamplerSpec("None"),
    "weights": ResamplerSpec("Class weights", has_class_weights=True),
    "random": ResamplerSpec("Random oversampling", "RandomOverSampler"),
    "smote": ResamplerSpec("SMOTE", "SMOTE", has_k_neighbors=True),
    "borderline1": ResamplerSpec(
        "Borderline-SMOTE 1", "BorderlineSMOTE", {"kind": "borderline-1"}, has_k_neighbors=True, has_m_neighbors=True
    ),
    "borderline2": ResamplerSpec(
        "Borderline-SMOTE 2", "BorderlineSMOTE", {"kind": "borderline-2"}, has_k_neighbors=True, has_m_neighbors=True
    ),
    "adasyn": ResamplerSpec("ADASYN", "ADASYN", has_k_neighbors=True, is_adaptive=True),
    "smotetomek": ResamplerSpec("SMOTE-Tomek", "SMOTE", has_k_neighbors=True, removes_tomek_links=True),
}
RESAMPLERS = MethodRegistry(lambda method: ResamplerSpec(str(method)), _BUILT_IN_RESAMPLERS)

SAFE_SAMPLE, DANGER_SAMPLE, NOISE_SAMPLE = range(3)
MAX_ROWS_PER_DANGER_SAMPLE = 250
"""Above this ratio, Borderline-SMOTE would generate a few dense clusters, so plain SMOTE is used instead."""


@dataclass(frozen=True)
class OversamplingReport:
    """A report describes the oversampling of one class. Only Borderline-SMOTE sets the last three counts."""

    class_index: int
    requested_count: int
    synthetic_count: int
    method: str
    fallback_reason: str = ""
    safe_count: int | None = None
    danger_count: int | None = None
    noise_count: int | None = None


def oversample_classes(
    x: FloatArray, y: IntArray, is_categorical: BoolArray, requested_counts: dict[int, int], config: SamplingConfig
) -> tuple[FloatArray, IntArray, tuple[OversamplingReport, ...]]:
    """Return the synthetic rows, their class indices, and a report for each class index in `requested_counts`."""
    resampler = RESAMPLERS[config.resampler]
    if not resampler.is_oversampler or not requested_counts:
        return x[:0], y[:0], ()
    widths = compute_one_hot_widths(x, is_categorical)
    dimension_count = len(widths) + widths.sum()
    size_bytes = 8 * dimension_count * (4 * len(x) + 2 * sum(requested_counts.values()))
    reserve_memory(size_bytes, f"Oversampling {len(x):,} rows in {dimension_count:,} dimensions")
    points = one_hot_encode(x, widths)
    search = NeighborSearch(points) if resampler.has_m_neighbors or resampler.is_adaptive else None
    batches, reports = [], []
    for class_index, requested_count in requested_counts.items():
        check_cancelled()
        batch, report = _oversample_class(points, y, class_index, requested_count, search, config)
        if widths.any():
            batch = restore_categories(batch, x[y == class_index], points[y == class_index], widths == 0)
        batches.append(batch)
        reports.append(report)
    synthetic_y = np.repeat(list(requested_counts), [len(batch) for batch in batches]).astype(y.dtype)
    return np.vstack(batches), synthetic_y, tuple(reports)


def _oversample_class(
    points: FloatArray,
    y: IntArray,
    class_index: int,
    requested_count: int,
    search: NeighborSearch | None,
    config: SamplingConfig,
) -> tuple[FloatArray, OversamplingReport]:
    from imblearn import over_sampling

    class_rows = np.flatnonzero(y == class_index)
    size = len(class_rows)
    resampler, reason = RESAMPLERS[config.resampler], ""
    if resampler.has_k_neighbors and size <= config.k:
        reason = f"there are so few rows that k, the number of neighbours, is lowered to {size - 1}"
    params: dict[str, object] = {"sampling_strategy": {1: size + requested_count}, "random_state": config.seed}
    # The sampler copies its input, so it receives only the class, one row of another class, and any neighbors.
    rows = np.union1d(class_rows, [np.argmax(y != class_index)])
    type_counts: list[int] = []
    if search is not None and resampler.is_adaptive:
        neighbors = search.find_nearest(points[class_rows], min(config.k + 1, size))
        if _count_adaptive_rows(y[neighbors[:, 1:]] != class_index, requested_count):
            rows = np.union1d(rows, neighbors)
        else:
            resampler = RESAMPLERS["smote"]
            reason = "too few flows have a neighbour of another class, or too few rows are needed, for ADASYN"
    elif search is not None:
        neighbors = search.find_nearest(points[class_rows], min(max(config.m, config.k) + 1, len(y)))
        rows = np.union1d(rows, neighbors)
        neighbors = neighbors[:, : config.m + 1]
        type_counts = np.bincount(classify_borderline_samples(neighbors, y, class_index), minlength=3).tolist()
        if type_counts[DANGER_SAMPLE] < 2 or requested_count > type_counts[DANGER_SAMPLE] * MAX_ROWS_PER_DANGER_SAMPLE:
            resampler = RESAMPLERS["smote"]
            reason = "there are too few danger points (flows on the border with other classes) to grow from"
        else:
            params["m_neighbors"] = _PrecomputedNeighbors(np.searchsorted(rows, neighbors))
    if size == 1:
        resampler, reason = RESAMPLERS["random"], "a single row has no neighbour to be blended with"
    if resampler.has_k_neighbors:
        neighbor_count = min(config.k + 1, size)  # The neighbors include the row itself.
        params["n_neighbors" if resampler.is_adaptive else "k_neighbors"] = _DeterministicNeighbors(neighbor_count)
    sampler = getattr(over_sampling, str(resampler.sampler_class_name))(**params, **resampler.params)
    synthetic = sampler.fit_resample(points[rows], (y[rows] == class_index).astype(int))[0][len(rows) :]
    report = OversamplingReport(class_index, requested_count, len(synthetic), resampler.title, reason, *type_counts)
    return synthetic, report


def _count_adaptive_rows(is_other_class: BoolArray, requested_count: int) -> int:
    """Return how many rows ADASYN generates, given a mask of shape (samples, k). It raises an error if that is 0."""
    if not is_other_class.any():
        return 0
    ratios = is_other_class.sum(axis=1) / is_other_class.shape[1]
    return int(np.rint(ratios / ratios.sum() * requested_count).sum())


def classify_borderline_samples(neighbors: IntArray, y: IntArray, class_index: int) -> IntArray:
    """Classify samples as safe, danger or noise. Each row of `neighbors` indexes a sample, then its m neighbors."""
    m = neighbors.shape[1] - 1
    other_class_counts = (y[neighbors[:, 1:]] != class_index).sum(axis=1)
    return np.select([other_class_counts == m, other_class_counts >= m / 2], [NOISE_SAMPLE, DANGER_SAMPLE], SAFE_SAMPLE)


def restore_categories(
    synthetic_points: FloatArray, real_x: FloatArray, real_points: FloatArray, is_numeric: BoolArray
) -> FloatArray:
    """Return rows with the numeric values of `synthetic_points` and the categories of the nearest real row."""
    x = real_x[NeighborSearch(real_points).find_nearest(synthetic_points, 1)[:, 0]]
    x[:, is_numeric] = synthetic_points[:, : is_numeric.sum()]
    return x


class _DeterministicNeighbors:
    """The adapter gives `NeighborSearch` the estimator interface that imbalanced-learn accepts for neighbors.

    The default search breaks ties by thread count, so the same seed would give different rows on another machine.
    """

    def __init__(self, n_neighbors: int) -> None:
        self.n_neighbors = n_neighbors

    def get_params(self, deep: bool = True) -> dict[str, object]:
        return {"n_neighbors": self.n_neighbors}

    def fit(self, x: FloatArray) -> Self:
        self._search = NeighborSearch(x)
        return self

    def kneighbors(self, x: FloatArray, return_distance: Literal[False]) -> IntArray:
        return self._search.find_nearest(x, self.n_neighbors)

    def kneighbors_graph(self, x: FloatArray) -> "csr_array":
        from scipy.sparse import csr_array

        indices = self.kneighbors(x, return_distance=False).ravel()
        row_offsets = np.arange(len(x) + 1) * self.n_neighbors
        return csr_array((np.ones(len(indices)), indices, row_offsets), (len(x), len(self._search.point_indices)))


class _PrecomputedNeighbors(_DeterministicNeighbors):
    """The adapter returns the precomputed `neighbors` of the rows of one class."""

    def __init__(self, neighbors: IntArray) -> None:
        self.neighbors = neighbors
        self.n_neighbors = neighbors.shape[1]

    def get_params(self, deep: bool = True) -> dict[str, object]:
        return {"neighbors": self.neighbors}

    def fit(self, x: FloatArray) -> Self:
        return self

    def kneighbors(self, x: FloatArray, return_distance: Literal[False]) -> IntArray:
        return self.neighbors
