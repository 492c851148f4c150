"""A linear chain as one vector of coefficients on the raw axis."""

import numpy as np

from calibrant.base.arrays import Floats
from calibrant.base.axis import Axis
from calibrant.base.errors import BadSpectraError, CalibrantError, listing
from calibrant.chains.chain import Chain, labels_of
from calibrant.steps.data import Data
from calibrant.steps.fitted import LinearModel

_LARGE = 2.0**80  # a probe this large drowns any offset, and scaling by it rounds nothing


def raw_coefficients(chain: Chain, axis: Axis) -> tuple[Floats, Floats]:
    """Coefficients (wavelength, output) and intercepts. Probing finds them, so a plugin needs no flag."""
    if chain.target_transform:
        raise CalibrantError(
            f"the model is not linear: it predicts the {chain.target_transform} of the target"
        )
    for last in (member.stages[-1] for member in chain.members):
        if getattr(type(last.fitted), "predict", None) is not LinearModel.predict:
            raise CalibrantError(
                f"the chain does not end in one of the linear models, but in {last.step.name}"
            )
    p, rng = len(axis.values), np.random.default_rng(0)

    def outputs(x: Floats) -> Floats:
        return chain.outputs_for(Data(x=x, axis=axis, samples=np.full(len(x), "")))

    try:
        probes = np.vstack([rng.standard_normal((3, p)) * scale for scale in (1e-6, 1, 1e6)])
        found, [intercept] = outputs(probes), outputs(np.zeros((1, p)))
        if np.allclose(outputs(-probes) + found, 2 * intercept, rtol=1e-9, atol=1e-9 * np.abs(found).max()):
            blocks = (np.eye(min(256, p - start), p, start) * _LARGE for start in range(0, p, 256))
            coef = (np.vstack([outputs(block) for block in blocks]) - intercept) / _LARGE
            size = np.abs(probes) @ np.abs(coef) + np.abs(intercept)
            if (np.abs(probes @ coef + intercept - found) <= 1e-7 * size).all():
                return coef, intercept
    except BadSpectraError:
        pass  # a linear step treats any spectrum
    names = listing(dict.fromkeys(" > ".join(labels_of(member.steps)) for member in chain.members))
    raise CalibrantError(
        f"the {'average of' if chain.companions else 'chain'} {names} is not linear in the raw spectra: "
        "a step such as snv or msc is not. `model.details` has coefficients for the preprocessed spectra"
    )
