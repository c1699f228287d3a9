"""Split, resample, scale and bin a dataset."""

from ids_core.preprocessing.folds import FOLD_COUNT_TYPE, Fold
from ids_core.preprocessing.oversampling import RESAMPLERS, classify_borderline_samples, oversample_classes
from ids_core.preprocessing.protocols import (
    LEAKY_PROTOCOL_NOTE,
    build_split,
    build_validation_split,
    compute_class_weights,
    select_holdout_rows,
)
from ids_core.preprocessing.sampling_plan import (
    RARE_CLASS_SIZE,
    TIER_SIZE_RATIO,
    ClassPlan,
    TargetReason,
    plan_sampling,
)
from ids_core.preprocessing.split import (
    SYNTHETIC_ROW_INDEX,
    FeatureIndices,
    LocalTrafficInfo,
    RowSubset,
    Split,
    balanced_frames,
    get_training_bins,
    stack_training_bins,
)
from ids_core.preprocessing.transforms import (
    FeatureScaler,
    assign_bins,
    compute_one_hot_widths,
    find_unique_binned_rows,
    one_hot_encode,
)

__all__ = [
    "FOLD_COUNT_TYPE", "LEAKY_PROTOCOL_NOTE", "RARE_CLASS_SIZE", "RESAMPLERS", "SYNTHETIC_ROW_INDEX", "TIER_SIZE_RATIO",
    "ClassPlan", "FeatureIndices", "FeatureScaler", "Fold", "LocalTrafficInfo", "RowSubset", "Split", "TargetReason",
    "assign_bins", "balanced_frames", "build_split", "build_validation_split", "classify_borderline_samples",
    "compute_class_weights", "compute_one_hot_widths", "find_unique_binned_rows", "get_training_bins", "one_hot_encode",
    "oversample_classes", "plan_sampling", "select_holdout_rows", "stack_training_bins",
]  # fmt: skip
