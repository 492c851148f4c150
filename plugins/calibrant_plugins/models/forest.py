"""Random forests: scikit-learn grows the trees, which are kept as arrays."""

from collections.abc import Iterator
from typing import Annotated, Any

import attrs
import numpy as np
import xarray as xr

import calibrant as cb
from calibrant_plugins.models.tuning import column_factors, least_squared_error
from calibrant_plugins.splitters import tuning_folds

_NODE_SIZES = (2, 5, 15, 50)
_TRIAL_TREES = 25  # in each fold, while the node size is chosen


@attrs.frozen(kw_only=True, eq=False)
class ForestModel:
    """The nodes of all trees in one sequence. A spectrum goes `left` if its `column` is at most `threshold`.

    The children of a leaf are the leaf itself. `size` is the number of rows in a node, and `value` (node,
    target) is their mean.
    """

    mean: cb.Floats
    factors: cb.Floats
    roots: cb.Ints
    column: cb.Ints
    threshold: cb.Floats
    left: cb.Ints
    right: cb.Ints
    size: cb.Ints
    value: cb.Floats = attrs.field(metadata=cb.holds("reference_values"))
    importance: cb.Floats = attrs.field(metadata=cb.dims("wavelength"))
    min_samples_split: int = attrs.field(metadata=cb.dims())

    def predict(self, data: cb.Data) -> cb.Floats:
        x = _standardised(data.x, self.mean, self.factors)
        return np.vstack([self._mean_leaf(block) for block in np.array_split(x, len(x) // 256 + 1)])

    def _mean_leaf(self, x: cb.Floats) -> cb.Floats:
        nodes, rows = np.tile(self.roots, (len(x), 1)), np.arange(len(x))[:, None]
        while True:
            goes_left = x[rows, self.column[nodes]] <= self.threshold[nodes]
            children = np.where(goes_left, self.left[nodes], self.right[nodes])
            children = np.where(self.size[nodes] >= self.min_samples_split, children, nodes)
            if (children <= nodes).all():
                return np.asarray(self.value[nodes].mean(axis=1))
            # A child comes after its parent, so a damaged model file cannot cause an endless loop.
            nodes = np.maximum(nodes, children)


@attrs.frozen(kw_only=True)
class RandomForest(cb.Estimator):
    """Random forest regression: the mean of many trees, each grown on a bootstrap sample.

    Breiman (2001), Machine Learning 45, 5-32. Whole groups are drawn together. A tree uses one wavelength at
    a time, so it works best on derivative spectra. Predictions never lie outside the calibration range.

    Attributes:
        n_estimators: the number of trees.
        max_features: the fraction of the wavelengths considered at each split. The default is the square root
            of their number, because neighbouring wavelengths are highly correlated.
        min_samples_split: the minimum number of spectra in a node that is split. By default it is chosen by
            cross-validation.
        cv: the cross-validation that chooses `min_samples_split`.
    """

    name = "random_forest"
    display_name = cb.Message("Random forest")
    is_nonlinear = True
    n_estimators: cb.Count = 200
    max_features: Annotated[float, cb.Bounds(1e-6, 1)] | None = None
    min_samples_split: cb.Plural | None = None
    cv: cb.Splitter = tuning_folds(3)

    def fit(self, data: cb.Data, rng: np.random.Generator) -> ForestModel:
        size = self.min_samples_split
        if size is None:
            errors = [self._errors(data, split, rng) for split in list(cb.splits(self.cv, data, rng))]
            size = _NODE_SIZES[least_squared_error(np.hstack(errors))]
        return self._grown(data, self.n_estimators, size, rng)

    def _errors(self, data: cb.Data, split: cb.Split, rng: np.random.Generator) -> cb.Floats:
        """The errors for every node size. A single forest is grown, and pruned to each size."""
        forest = self._grown(data.rows(split.train), min(self.n_estimators, _TRIAL_TREES), 2, rng)
        test = data.rows(split.test)
        pruned = (attrs.evolve(forest, min_samples_split=size) for size in _NODE_SIZES)
        return np.array([model.predict(test) - test.y for model in pruned])

    def _grown(self, data: cb.Data, n_trees: int, size: int, rng: np.random.Generator) -> ForestModel:
        import sklearn
        from sklearn.tree import DecisionTreeRegressor

        mean = data.x.mean(axis=0)
        factors = column_factors(data.x, scale=True)
        x = np.asfortranarray(_standardised(data.x, mean, factors))
        groups = cb.Groups.of(data)
        # Whole numbers add up exactly, so that rounding cannot break ties between splits.
        # On columns of 0 and 1, the squared error is the Gini impurity.
        low, step = data.y.min(axis=0), np.ptp(data.y, axis=0).max() / 2**20 or 1.0
        y = np.round((data.y - low) / step)
        seeds = np.random.RandomState(rng.integers(2**31))
        trees = []
        with sklearn.config_context(skip_parameter_validation=True):
            for _ in range(n_trees):
                draws = np.bincount(rng.integers(len(groups), size=len(groups)), minlength=len(groups))
                tree = DecisionTreeRegressor(
                    max_features=self.max_features or "sqrt", min_samples_split=size, random_state=seeds
                )
                trees.append(tree.fit(x, y, draws[groups.of_row].astype(float), check_input=False).tree_)
        return ForestModel(
            mean=mean,
            factors=factors,
            **_links(trees),
            value=low + step * np.vstack([tree.value[:, :, 0] for tree in trees]),
            importance=np.mean([tree.compute_feature_importances() for tree in trees], axis=0),
            min_samples_split=size,
        )

    def plot(self, details: xr.Dataset) -> Iterator[cb.Figure]:
        caption = cb.Message(
            "The importance of a wavelength is its fraction of the variance explained by the splits of "
            "the trees."
        )
        yield cb.lines(details["importance"], cb.Message("Importance of wavelengths"), caption=caption)


@attrs.frozen(kw_only=True)
class ForestClassifier(RandomForest):
    """Random forest classification.

    Breiman (2001), Machine Learning 45, 5-32. The score of a class is its mean proportion in the leaves that
    a spectrum reaches.
    """

    name = "forest_classifier"
    display_name = cb.Message("Random forest classifier")
    task = "classification"


def _standardised(x: cb.Floats, mean: cb.Floats, factors: cb.Floats) -> Any:
    """Trees work in single precision with absolute tolerances, so the spectra are autoscaled."""
    return ((x - mean) * factors).clip(-1e30, 1e30).astype(np.float32)


def _links(trees: list[Any]) -> dict[str, Any]:
    """The fields of a `ForestModel` that lead from its roots to its leaves."""

    def joined(name: str) -> Any:
        return np.concatenate([getattr(tree, name) for tree in trees])

    counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *counts[:-1]])
    node = np.arange(sum(counts))
    root = np.repeat(roots, counts)
    is_leaf = joined("children_left") < 0
    return {
        "roots": roots,
        "column": joined("feature").clip(0),
        "threshold": joined("threshold"),
        "left": np.where(is_leaf, node, root + joined("children_left")),
        "right": np.where(is_leaf, node, root + joined("children_right")),
        "size": joined("n_node_samples"),
    }
