import numpy as np
import pytest
import scipy.linalg

import calibrant as cb
from calibrant import kernels
from support import mixtures, noise, rel_diff, spectra_of


@pytest.mark.parametrize("shape", [(15, 40), (40, 15)])
def test_chains_are_pivoted_qr_from_each_start(shape):
    x = noise(*shape)[0]
    for start, chain in enumerate(kernels.projection_chains(x, np.arange(shape[1]), 8)):
        boosted = (x - x.mean(axis=0)) * np.where(np.arange(shape[1]) == start, 100, 1)
        assert chain.tolist() == scipy.linalg.qr(boosted, pivoting=True)[2][:8].tolist()


def test_chains_end_at_the_rank():
    chains = kernels.projection_chains(mixtures(noise=0)[0], np.array([10, 30]), 6)
    assert ((chains >= 0).sum(axis=1) == 3).all()


@pytest.mark.parametrize("group", [None, "batch"])
@pytest.mark.parametrize("splitter", ["leave_one_out", "random", "kfold", {"monte_carlo": {"n_splits": 5}}])
def test_press_is_that_of_refitting(splitter, group):
    x, y, chain = noise(30, 6)[0], noise(30, 2, seed=1)[0], [4, 0, 5, 2]
    splits = cb.split(spectra_of(x, batch=np.arange(30) // 3), splitter, group=group)
    expected = np.zeros(4)
    for size in range(4):
        design = np.c_[np.ones(30), x[:, chain[: size + 1]]]
        for split in splits:
            coef = np.linalg.lstsq(design[split.train], y[split.train])[0]
            expected[size] += ((design[split.test] @ coef - y[split.test]) ** 2).sum()
    [press], count = kernels.prefix_press(x, y, np.array([chain]), splits)
    assert rel_diff(press * ((y - y.mean(axis=0)) ** 2).sum(), expected) < 1e-10
    assert count == sum(len(split.test) for split in splits)
