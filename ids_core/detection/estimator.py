"""Expose a fitted detector through the scikit-learn interface."""

import warnings
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from ids_core.datasets import SIMULATED_DETECTOR_NOTE
from ids_core.detection.detector import Detector
from ids_core.detection.explanation import build_domain_shift_notes, build_drift_notes, format_tree_rules
from ids_core.exceptions import InputError, Note
from ids_core.io import convert_frame_to_arrow
from ids_core.utils import FloatArray, StrArray

FlowMatrix: TypeAlias = pd.DataFrame | NDArray[np.generic]


class FlowClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A fitted scikit-learn classifier accepts flows in the units of the input files.

    A DataFrame's columns are matched by canonical name, and other columns are ignored. An array's columns must be in
    the order of `feature_names_in_`. The common features are computed from a known exporter's columns, in which case
    the records of one flow must be passed together, or else matched by their own names.

    Parameters
    ----------
    detector : Detector
        The fitted and calibrated detector.
    """

    def __init__(self, detector: Detector) -> None:
        self.detector = detector

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def title(self) -> str:
        """Return the display name of the detector."""
        return self.detector.title

    @property
    def feature_names_in_(self) -> StrArray:
        """Return the names of the detector's features, in dataset order."""
        return np.array(self.detector.feature_names, object)

    @property
    def n_features_in_(self) -> int:
        """Return the number of the detector's features."""
        return len(self.detector.feature_names)

    @property
    def classes_(self) -> NDArray[np.generic]:
        """Return the sorted labels of the classes that the detector was trained on."""
        return np.sort(self._labels[self.detector.trained_class_indices])

    @property
    def _labels(self) -> NDArray[np.generic]:
        """Return the dataset's class labels as pandas would parse them: as integers, booleans or strings."""
        names = pd.Series(self.detector.classes)
        if names.str.fullmatch(r"-?\d{1,18}").all() and names.astype(int).is_unique:
            return np.asarray(names.astype(int))
        if names.str.lower().isin(["true", "false"]).all():
            return np.asarray(names.str.lower() == "true")
        return np.array(names, object)

    def fit(self, X: object = None, y: object = None) -> Self:
        """Leave the classifier unchanged, as scikit-learn's `FrozenEstimator` does.

        Parameters
        ----------
        X, y : object, optional
            Both arguments are ignored.

        Returns
        -------
        FlowClassifier
            This classifier.
        """
        return self

    def predict(self, X: FlowMatrix) -> NDArray[np.generic]:
        """Predict the class of each flow, with the cutoff applied.

        Parameters
        ----------
        X : DataFrame or ndarray of shape (n_samples, n_features)
            The flows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            The label of each flow, from `classes_`.
        """
        return self._labels[self.detector.classify_flows(self._align_with_warnings(X), skip_novelty=True).class_indices]

    def predict_proba(self, X: FlowMatrix) -> FloatArray:
        """Predict the class probabilities of each flow.

        Parameters
        ----------
        X : DataFrame or ndarray of shape (n_samples, n_features)
            The flows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        class_indices = self.detector.trained_class_indices
        probabilities = self.detector.model.predict_proba(self.detector.scaler.transform(self._align_with_warnings(X)))
        return probabilities[:, class_indices[np.argsort(self._labels[class_indices])]]

    def verdicts(self, X: FlowMatrix) -> StrArray:
        """Predict the verdict that `flowgain score` writes for each flow.

        Parameters
        ----------
        X : DataFrame or ndarray of shape (n_samples, n_features)
            The flows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            The class name of each flow as a string, or `"unfamiliar"` for a novel flow.
        """
        return self.detector.classify_flows(self._align_with_warnings(X)).verdicts

    def notes(self, X: FlowMatrix) -> list[Note]:
        """Check the flows for conditions that make the predictions unreliable.

        Parameters
        ----------
        X : DataFrame or ndarray of shape (n_samples, n_features)
            The flows to check.

        Returns
        -------
        list of Note
            The notes on domain shift, time units, the flow meter and drift.
        """
        x, alignment_notes = self._align_input(X)
        predictions = self.detector.classify_flows(x)
        novel_count, no_alert_count = int(predictions.is_novel.sum()), int((~predictions.is_alert).sum())
        return [
            *alignment_notes,
            *build_domain_shift_notes(self.detector, "the DataFrame", novel_count, no_alert_count),
            *build_drift_notes(self.detector, "the DataFrame", predictions.out_of_range_counts, len(x)),
        ]

    def rules(self, depth: int = 3) -> str:
        """Format the first splits of a decision tree as text. Any other classifier raises `InputError`.

        Parameters
        ----------
        depth : int, default=3
            The depth of the deepest splits to show. The root has depth 0.

        Returns
        -------
        str
            The rules, with thresholds in the units of the input files.
        """
        return format_tree_rules(self.detector, depth)

    def _align_input(self, X: FlowMatrix) -> tuple[FloatArray, tuple[Note, ...]]:
        if not isinstance(X, pd.DataFrame):
            if np.ndim(X) != 2 or np.shape(X)[1] != self.n_features_in_:
                raise InputError(
                    f"X has shape {np.shape(X)}, but the detector requires a DataFrame, or a 2D array with its "
                    f"{self.n_features_in_} features in the order of feature_names_in_."
                )
            X = pd.DataFrame(X, columns=self.feature_names_in_)
        rows = convert_frame_to_arrow(X)
        alignment = self.detector.align_columns("The DataFrame", rows)
        return alignment.transform(rows), alignment.notes

    def _align_with_warnings(self, X: FlowMatrix) -> FloatArray:
        x, alignment_notes = self._align_input(X)
        for note in [SIMULATED_DETECTOR_NOTE] * self.detector.is_simulated + list(alignment_notes):
            warnings.warn(note.text, stacklevel=3)
        return x
