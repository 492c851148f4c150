import numpy as np
import pytest

import calibrant as cb
from support import mixtures, noise, spectra_of

SELECTORS = ["uve", "cars", "spa"]


@pytest.mark.parametrize("selector", SELECTORS)
def test_units_do_not_change_the_choice(selector):
    x, y = mixtures(noise=0.02)
    expected = cb.fit([selector], spectra_of(x, y), "y").selected.tolist()
    for scaled in [spectra_of(x * 1e-30, y * 1e12), spectra_of(x + 1e5, y - 1e4)]:
        assert cb.fit([selector], scaled, "y").selected.tolist() == expected


@pytest.mark.parametrize("selector", SELECTORS)
def test_constant_columns_are_never_selected(selector):
    x, y = mixtures()
    x[:, ::2] = 0.7
    assert not cb.fit([selector], spectra_of(x, y), "y").details[selector]["selected"][::2].any()


def test_a_selector_that_would_keep_nothing_keeps_its_best():
    with pytest.warns(cb.CalibrantWarning, match="uve: no wavelength passed"):
        uve = cb.fit([{"uve": {"n_noise": 5000}}], spectra_of(*noise(20, 6)), "y").details["uve"]
    assert set(np.flatnonzero(uve["selected"])) == set(np.argsort(-abs(uve["score"].values))[:2])


def test_selectors_narrow_each_other(spectra):
    model = cb.fit(["uve", "spa", "mlr"], spectra, "y")
    uve, spa = model.details["uve"], model.details["spa"]
    assert spa.wavelength.values.tolist() == uve.wavelength[uve["selected"]].values.tolist()
    assert model.selected.tolist() == spa.wavelength[spa["selected"]].values.tolist()


def test_spa_finds_an_exact_relation_and_nothing_more():
    x = noise(30, 8)[0]
    assert cb.fit(["spa"], spectra_of(x, x[:, 2] - 2 * x[:, 5]), "y").selected.tolist() == [1004, 1010]


@pytest.mark.parametrize(("start", "first"), [("max_norm", 1002), ("correlation", 1006)])
def test_spa_single_starts(start, first):
    x, y = noise(30, 8)
    x[:, 1] *= 5
    model = cb.fit([{"spa": {"start": start}}], spectra_of(x, x[:, 3] + 0.1 * y), "y")
    assert model.details["spa"]["chain"][0] == first
