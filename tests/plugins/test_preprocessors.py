import numpy as np
import pytest
import scipy.signal

import calibrant as cb
from support import mixtures, noise, rel_diff, spectra_of


def apply(spectra, *steps):
    return cb.fit(list(steps), spectra).transform(spectra).data


def test_crop_includes_its_ends_in_either_order(spectra):
    cropped = apply(spectra, {"crop": {"keep": [[1010, 1002], [1100, 1102]], "drop": [1005, 1006]}})
    assert cropped.wavelength.values.tolist() == [1002, 1004, 1008, 1010, 1100, 1102]


def test_a_range_off_the_axis_is_refused(spectra):
    with pytest.raises(cb.CalibrantError, match=r"\[4000, 5000\].*1000 to 1118 nm"):
        apply(spectra, {"crop": {"keep": [[4000, 5000]]}})


def test_savgol_differentiates_a_polynomial_on_an_uneven_axis():
    axis = np.cumsum(np.random.default_rng(0).uniform(0.5, 3, 150))
    derivative = apply(spectra_of([3 * axis**2 - axis], wavelength=axis), {"savgol": {"deriv": 1}})
    assert rel_diff(derivative[0], 6 * axis - 1) < 1e-10


@pytest.mark.parametrize("missing", [1, 20])
def test_savgol_never_crosses_a_crop(missing):
    x = noise(3, 80)[0]
    smooth = apply(spectra_of(x), {"crop": {"drop": [[1060, 1058 + 2 * missing]]}}, "snv", "savgol")
    parts = np.split(
        apply(spectra_of(np.delete(x, range(30, 30 + missing), axis=1)), "snv").values, [30], axis=1
    )
    assert rel_diff(smooth, np.hstack([scipy.signal.savgol_filter(part, 11, 2) for part in parts])) < 1e-10


def test_savgol_never_crosses_a_gap_that_came_with_the_file():
    x, axis = noise(3, 40)[0], np.r_[0:20, 100:120]
    expected = np.hstack([scipy.signal.savgol_filter(part, 11, 2) for part in np.split(x, 2, axis=1)])
    assert rel_diff(apply(spectra_of(x, wavelength=axis), "savgol"), expected) < 1e-10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 10}, "odd"),
        ({"window": 3, "polyorder": 3}, "less than"),
        ({"deriv": 3}, "exceed"),
        ({"window": 99}, "wider"),
    ],
)
def test_savgol_refuses_what_it_cannot_do(spectra, settings, message):
    with pytest.raises(cb.CalibrantError, match=message):
        apply(spectra, {"savgol": settings})


@pytest.mark.parametrize("step", ["snv", "msc"])
@pytest.mark.parametrize("level", [0, 0.1])
def test_a_flat_spectrum_is_named(step, level):
    x = mixtures()[0]
    x[6] = level
    with pytest.raises(cb.CalibrantError, match="sample '7' is flat"):
        apply(spectra_of(x), step)
