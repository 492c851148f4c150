"""A fitted transfer: what stands between another instrument and a chain."""

from typing import Any

import attrs

from calibrant.base.arrays import Floats
from calibrant.base.axis import Axis, conform
from calibrant.base.settings import coerce, plain
from calibrant.steps.data import Data
from calibrant.steps.guards import correct_step, map_step
from calibrant.steps.kinds import Transfer
from calibrant.steps.storing import restored, stored


@attrs.frozen(eq=False)
class Bridge:
    """`axis` is the new instrument's. `figures` holds each target's errors before and after."""

    step: Transfer
    fitted: Any
    axis: Axis
    figures: dict[str, dict[str, float | None]] = attrs.Factory(dict)

    def carry(self, data: Data, onto: Axis) -> Data:
        """Spectra on our axis as the earlier instrument would have measured them on its own."""
        x = conform(data.x, self.axis, onto, resample=True)
        return map_step(self.step, self.fitted, Data(x=x, axis=onto, samples=data.samples))

    def correct(self, outputs: Floats) -> Floats:
        return correct_step(self.step, self.fitted, outputs)

    def to_plain(self) -> dict[str, Any]:
        return stored(self.step, self.fitted) | {"axis": plain(self.axis), "figures": self.figures}

    @classmethod
    def from_plain(cls, saved: dict[str, Any]) -> "Bridge":
        figures = coerce(dict[str, dict[str, float | None]], saved["figures"])
        return cls(*restored(Transfer, saved), coerce(Axis, saved["axis"]), figures)
