"""How well held-out rows were given their classes."""

from typing import Any

import numpy as np

from calibrant.fitting.held_out import HeldOut, ratio
from calibrant.fitting.proportion import Proportion

_ENDS = {"": "value", "_low": "low", "_high": "high"}


def class_metrics(held_out: HeldOut) -> dict[str, Any]:
    """Accuracy, and each class's sensitivity and specificity. `_low` and `_high` end a 90% interval."""
    right, reference = held_out.losses == 0, held_out.reference
    accuracy = Proportion.of(right, held_out.specimen)
    if accuracy and held_out.data.batch is not None:
        accuracy = accuracy.widened_by(right, held_out.data.batch[held_out.rows])
    metrics: dict[str, Any] = {f"accuracy{key}": getattr(accuracy, end, None) for key, end in _ENDS.items()}
    of_classes = [right[reference == name].mean() for name in np.unique(reference)]
    metrics["balanced_accuracy"] = ratio(sum(of_classes), len(of_classes))

    # A model that may reject has not missed a class that it never set out to find.
    judged = held_out.data.classes if held_out.prediction.rejected is None else held_out.modelled
    for metric, measure in {"sensitivity": held_out.sensitivity, "specificity": held_out.specificity}.items():
        shares = {name: measure(name) if name in judged else None for name in held_out.data.classes}
        for key, end in _ENDS.items():
            by_class = {name: getattr(share, end, None) for name, share in shares.items()}
            metrics[metric + key] = by_class if len(held_out) else None
    return metrics
