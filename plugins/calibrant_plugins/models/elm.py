"""The extreme learning machine."""

from collections.abc import Sequence
from typing import Annotated

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.models.networks import Layers, Network
from calibrant_plugins.splitters import tuning_folds


@attrs.frozen(kw_only=True)
class ELM(Network):
    """Extreme learning machine (ELM): ridge regression on a random hidden layer, with PLS scores as inputs.

    Huang, Zhou, Ding and Zhang (2012), IEEE Transactions on Systems, Man, and Cybernetics B 42, 513-529. The
    hidden neurons use the tanh function.

    Attributes:
        n_hidden: the number of hidden neurons.
        gain: the SD of the input to a hidden neuron. A lower value makes the model more nearly linear.
    """

    name = "elm"
    display_name = "ELM"
    alphas = tuple(np.logspace(3, -6, 19).tolist())
    cv: cb.Splitter = tuning_folds(5)
    n_hidden: Annotated[int, cb.Bounds(1, 10_000)] = 200
    gain: cb.Positive = 0.2

    def train(self, scores: cb.Floats, y: cb.Floats, alphas: Sequence[float], seed: int) -> list[Layers]:
        rng = np.random.default_rng(seed)
        n_inputs = scores.shape[1]
        bias = rng.uniform(-1, 1, self.n_hidden)
        hidden = rng.normal(0, self.gain / np.sqrt(n_inputs or 1), (n_inputs, self.n_hidden))
        neurons = np.tanh(scores @ hidden + bias)
        mean, y_mean = neurons.mean(axis=0), y.mean(axis=0)
        direct = np.zeros((n_inputs, y.shape[1]))
        left, lengths, right = np.linalg.svd(neurons - mean, full_matrices=False)
        projected = left.T @ (y - y_mean)
        outputs = (right.T * (lengths / (lengths**2 + alpha)) @ projected for alpha in alphas)
        return [
            Layers(direct=direct, hidden=hidden, bias=bias, output=output, intercept=y_mean - mean @ output)
            for output in outputs
        ]
