"""Random frog's loop, compiled: its many tiny fits cannot be batched."""

import numpy as np

import calibrant as cb
from calibrant.kernels import compiled, probe_columns


@compiled
def walk(
    xt: cb.Floats, yt: cb.Floats, noise: cb.Floats, train: cb.Floats, test: cb.Mask, n_components: int,
    scale: bool, order: cb.Ints, size: int, n_steps: int, rng: np.random.Generator,
) -> tuple[cb.Floats, cb.Ints, cb.Floats]:  # fmt: skip
    """Visits to each wavelength, and each step's subset size and PRESS. The subset is `order[:size]`."""
    visits, sizes, history = np.zeros(len(xt)), np.empty(n_steps, dtype=np.intp), np.empty(n_steps)
    press, weight = probe_columns(xt, yt, noise, order[:size], train, test, n_components, scale)
    for step in range(n_steps):
        proposed = min(max(2, int(np.floor(size * (1 + 0.3 * rng.standard_normal()) + 0.5))), len(order))
        if proposed != size:
            trial, trial_weight = order.copy(), weight.copy()
            if proposed > size:
                pool = min(size + 3 * (proposed - size), len(order))
                for place in range(size, pool):
                    drawn = place + int(rng.random() * (len(order) - place))
                    trial[place], trial[drawn] = trial[drawn], trial[place]
                _, trial_weight = probe_columns(
                    xt, yt, noise, trial[:pool], train[-1:], test[-1:], n_components, scale
                )
            _heaviest_first(trial, trial_weight, proposed)
            trial_press, trial_weight = probe_columns(
                xt, yt, noise, trial[:proposed], train, test, n_components, scale
            )
            if trial_press < press or rng.random() * np.sqrt(trial_press) < 0.1 * np.sqrt(press):
                order, size, press, weight = trial, proposed, trial_press, trial_weight
        for column in order[:size]:
            visits[column] += 1
        sizes[step], history[step] = size, press
    return visits, sizes, history


@compiled
def _heaviest_first(columns: cb.Ints, weight: cb.Floats, count: int) -> None:
    for place in range(count):
        best = place
        for other in range(place + 1, len(weight)):
            if weight[other] > weight[best]:
                best = other
        columns[place], columns[best] = columns[best], columns[place]
        weight[place], weight[best] = weight[best], weight[place]
