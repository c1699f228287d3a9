from dataclasses import fields

import numpy as np
import pytest

from ids_core.estimators import CLASSIFIERS
from ids_core.exceptions import InputError
from ids_core.experiments import build_tuning_grid
from ids_core.settings import DEFAULT_SETTINGS


def test_build_tuning_grid_keeps_order_and_removes_duplicate_values():
    grid = build_tuning_grid({"size": [None, 5, "all"], "depth": np.array([8, 2, 8]), "leaf": range(1, 3)})
    assert repr(grid) == "(('size', ('all', 5)), ('depth', (8, 2)), ('leaf', (1, 2)))"


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_build_tuning_grid_accepts_every_hyperparameter(classifier):
    names = [field.name for field in fields(CLASSIFIERS[classifier].params_type) if field.name != "seed"]
    assert list(dict(build_tuning_grid({name: [getattr(DEFAULT_SETTINGS, name)] for name in names}))) == names


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"seed": [1, 2]}, "'seed' cannot be tuned. The tunable settings are neighbours"),
        ({"resampler": ["smote"]}, "'resampler' cannot be tuned"),
        ({"depth": [3, -1]}, "depth"),
        ({"classifier": [None]}, "classifier"),
        ({"depth": []}, "at least one value"),
        ({"depth": 3}, "must be a list, not 3"),
        ({"criterion": "gini"}, "must be a list, not 'gini'"),
        (["depth"], "must be a mapping"),
        ({"size": [1], "threshold": [0.1]}, "cannot both be tuned"),
        ({"depth": range(11), "leaf": range(1, 11)}, "at most 100 combinations of values, not 110"),
    ],
)
def test_build_tuning_grid_rejects_invalid_values(values, message):
    with pytest.raises(InputError, match=message):
        build_tuning_grid(values)
