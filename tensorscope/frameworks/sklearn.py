"""scikit-learn. Metrics, splits and preprocessing are rehearsed. No estimator is ever fitted: its input is tested."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from tensorscope.frameworks.adapter import Adapter, Part
from tensorscope.introspect import MISSING, class_names, instance_dict, is_a, module_name, short_name

_PURE_MODULES = (
    *("sklearn.metrics._classification", "sklearn.metrics._ranking", "sklearn.metrics._regression"),
    *("sklearn.model_selection._split", "sklearn.datasets._samples_generator", "sklearn.utils.class_weight"),
    *("sklearn.preprocessing._data", "sklearn.preprocessing._label", "sklearn.preprocessing._encoders"),
    "sklearn.impute._base",
)
_PURE_NAMES = {
    "sklearn.base": ("fit_transform",),
    "sklearn.utils._bunch": ("Bunch",),
    "sklearn.utils._indexing": ("shuffle", "resample"),
    "sklearn.metrics.pairwise": ("cosine_similarity", "euclidean_distances"),
}
_ESTIMATORS = ("ClassifierMixin", "RegressorMixin", "ClusterMixin", "PCA", "TSNE", "GaussianMixture")
_METHODS = "fit partial_fit fit_predict fit_transform predict predict_proba decision_function transform score".split()


def _same_samples(X: Any, y: Any = None, *_: Any, **__: Any) -> Any:
    check_consistent_length(X, y)
    return MISSING


def _one_row_a_sample(X: Any, y: Any = None, *_: Any, **__: Any) -> Any:
    """Text is let through, as an estimator may wrap a pipeline that reads it."""
    table = np.asarray(X)
    if table.dtype.kind in "biuf" and table.ndim != 2:
        raise ValueError(f"Expected 2D array, got {table.ndim}D array instead")
    return _same_samples(X, y) if y is not None else MISSING


def _for_methods(estimators: tuple[str, ...], test: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {f"sklearn.{estimator}.{method}": test for estimator in estimators for method in _METHODS}


class SklearnAdapter(Adapter):
    libraries = ("sklearn",)
    about_tensors = False
    stand_ins = {
        **_for_methods(_ESTIMATORS, _one_row_a_sample),
        **_for_methods(("IsotonicRegression", "DummyClassifier", "DummyRegressor"), _same_samples),
        **{f"sklearn.{wrapper}.fit": _same_samples for wrapper in ("Pipeline", "BaseSearchCV")},
    }

    def parts(self, value: Any) -> Iterable[Part] | None:
        """What an estimator has learnt."""
        if "sklearn.BaseEstimator" not in class_names(value):
            return None
        learnt = ((name, part) for name, part in instance_dict(value).items() if name.endswith("_"))
        return [Part(f".{name}", part) for name, part in learnt if is_a(part, np.ndarray)]

    def allows(self, thing: Any) -> bool:
        module = module_name(thing)
        return module in _PURE_MODULES or short_name(thing) in _PURE_NAMES.get(module, ())


ADAPTER = SklearnAdapter()
