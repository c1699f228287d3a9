"""Fit a multilayer perceptron that can be cancelled between epochs."""

from typing import Any

from sklearn.neural_network import MLPClassifier

from ids_core.utils import check_cancelled


class CancellableMLPClassifier(MLPClassifier):  # type: ignore[misc]
    """The subclass fits the same weights as scikit-learn's, and stops at `max_iter` without a warning."""

    def _update_no_improvement_count(self, *args: Any, **kwargs: Any) -> None:
        # scikit-learn calls this after each epoch. A warning filter is no alternative, since it is not thread-safe.
        check_cancelled()
        super()._update_no_improvement_count(*args, **kwargs)
        if self.n_iter_ == self.max_iter:
            self._no_improvement_count = self.n_iter_no_change + 1
