"""The multilayer perceptron."""

import warnings
from collections.abc import Sequence
from typing import Annotated

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.models.networks import Layers, Network
from calibrant_plugins.splitters import tuning_folds


@attrs.frozen(kw_only=True)
class MLP(Network):
    """Multilayer perceptron (MLP): a neural network with one hidden layer, with PLS scores as inputs.

    Rumelhart, Hinton and Williams (1986), Nature 323, 533-536. The network has tanh neurons and is trained by
    scikit-learn. It is fitted to the residuals of PLS, so with a large penalty the model reduces to PLS.

    Attributes:
        n_hidden: the number of hidden neurons.
        max_iter: the maximum number of L-BFGS iterations.
    """

    name = "mlp"
    display_name = "MLP"
    alphas = (100.0, 10.0, 3.0, 1.0, 0.1)
    cv: cb.Splitter = tuning_folds(3)
    n_hidden: Annotated[int, cb.Bounds(1, 1000)] = 8
    max_iter: cb.Count = 100

    def train(self, scores: cb.Floats, y: cb.Floats, alphas: Sequence[float], seed: int) -> list[Layers]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        mean = y.mean(axis=0)
        direct = np.linalg.lstsq(scores, y - mean)[0]
        residual = y - mean - scores @ direct
        sd = residual.std(axis=0)
        # Training amplifies differences in the last digits. Rounding makes the result independent of units.
        inputs, target = scores.round(4), (residual / np.where(sd > 0, sd, 1)).round(4)
        if not inputs.size:
            raise cb.CalibrantError(
                "the spectra or the reference values do not vary, so no model can be fitted",
                code="no_variation",
            )
        networks = []
        for alpha in alphas:
            network = MLPRegressor(
                hidden_layer_sizes=[self.n_hidden],
                activation="tanh",
                solver="lbfgs",
                alpha=alpha,
                max_iter=self.max_iter,
                tol=1e-3,
                random_state=seed,
            )
            with warnings.catch_warnings():
                # Stopping before convergence also acts as regularisation.
                warnings.simplefilter("ignore", ConvergenceWarning)
                network.fit(inputs, target if target.shape[1] > 1 else target[:, 0])
            (hidden, output), (bias, offset) = network.coefs_, network.intercepts_
            networks.append(
                Layers(
                    direct=direct, hidden=hidden, bias=bias, output=output * sd, intercept=mean + offset * sd
                )
            )
        return networks
