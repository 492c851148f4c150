"""Model files: a zip of one JSON document and `.npy` arrays. Nothing in one is ever run or unpickled.

docs/model-file.md defines the format. Its keys are written out here, and do not follow from any class.
"""

import io
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from calibrant import __version__
from calibrant.base.arrays import Floats, Ints
from calibrant.base.axis import Axis, unit_named
from calibrant.base.errors import CalibrantError, pass_on_interrupt
from calibrant.base.messages import Message
from calibrant.base.settings import build, coerce
from calibrant.data.data import Ends, TargetTransform
from calibrant.data.quantity import Quantity
from calibrant.data.target_label import TargetLabel
from calibrant.fitting.fitted_chain import FittedChain
from calibrant.model.calibration import Calibration, FittedTransfer, Metrics
from calibrant.model.limits import Limits
from calibrant.model.provenance import Provenance
from calibrant.model.upgrades import from_format_1, from_format_2
from calibrant.steps.kinds import Transfer
from calibrant.steps.storing import restored, stored

FORMAT_VERSION = 3
MAX_BYTES = 2 * 2**30
_MANIFEST = "model.json"

_PROVENANCE = ("date", "versions", "recipe", "seed", "data_sha256", "id_pattern", "replicate_distance")
_CHANGE = ("date", "action", "words", "message", "parent_sha256")
_QUANTITY = ("name", "percent", "is_guessed", "level")
_DOMAIN = ("member", "mean", "loadings", "sd", "held_out", "limits")
_INTERVAL = ("half_width", "added", "residuals")
_SCALE = ("levels", "level_sd", "medians", "weights")
_IDENTITY = ("scores", "score_limit", "clear_lead")


def _fields(value: Any, keys: Sequence[str]) -> dict[str, Any]:
    return {key: getattr(value, key) for key in keys}


def _written_limits(limits: Limits) -> dict[str, Any]:
    identity = None
    if limits.identity:
        domains = [_fields(domain, _DOMAIN) if domain else None for domain in limits.identity.domains]
        identity = _fields(limits.identity, _IDENTITY) | {"domains": domains}
    return {
        "domains": [_fields(domain, _DOMAIN) for domain in limits.domains],
        "intervals": [
            _fields(interval, _INTERVAL)
            | {"scale": _fields(interval.scale, _SCALE) if interval.scale else None}
            for interval in limits.intervals
        ],
        "identity": identity,
        "scores": limits.scores,
        "fingerprints": limits.fingerprints,
        "n_adjusted_on": limits.n_adjusted_on,
    }


def _written(calibration: Calibration) -> dict[str, Any]:
    limits, ranges = calibration.limits, calibration.ranges
    return {
        "targets": [
            {
                "name": name,
                "range": None if ranges is None or not ranges.size else ranges[:, column].tolist(),
                "bounds": calibration.bounds.get(name),
                "label": attrs.asdict(calibration.labels[name]) if name in calibration.labels else None,
                "metrics": calibration.metrics.get(name, {}),
            }
            for column, name in enumerate(calibration.targets)
        ],
        "classes": calibration.classes,
        "target_transform": calibration.target_transform,
        "n_samples": calibration.n_samples,
        "check_digits": calibration.check_digits,
        "sketches": calibration.sketches,
        "input": {
            "wavelength": calibration.axis.values,
            "unit": calibration.axis.unit,
            "channel": calibration.channel,
            "quantity": _fields(calibration.quantity, _QUANTITY),
        },
        "chain": calibration.chain.to_plain(),
        "limits": _written_limits(limits) if limits else None,
        "transfers": [
            stored(transfer.step, transfer.fitted)
            | {"wavelength": transfer.axis.values, "unit": transfer.axis.unit, "metrics": transfer.metrics}
            | {"coef": transfer.coef}
            for transfer in calibration.transfers
        ],
    }


def _read(saved: dict[str, Any]) -> Calibration:
    targets, limits = saved["targets"], saved["limits"]
    ranges = [target["range"] for target in targets if target["range"]]
    return Calibration(
        targets=coerce(tuple[str, ...], [target["name"] for target in targets]),
        ranges=np.array(ranges, dtype=float).T if ranges else None,
        metrics=coerce(Metrics, {target["name"]: target["metrics"] for target in targets}),
        bounds={target["name"]: coerce(Ends, target["bounds"]) for target in targets if target["bounds"]},
        labels={
            target["name"]: coerce(TargetLabel, target["label"]) for target in targets if target.get("label")
        },
        classes=coerce(tuple[str, ...], saved["classes"]),
        target_transform=coerce(TargetTransform | None, saved["target_transform"]),
        n_samples=coerce(int, saved["n_samples"]),
        check_digits=coerce(Ints | None, saved["check_digits"]),
        sketches=coerce(Floats | None, saved["sketches"]),
        axis=_axis(saved["input"]),
        channel=coerce(Ints, saved["input"]["channel"]),
        quantity=build(Quantity, saved["input"]["quantity"], Message("key")),
        chain=FittedChain.from_plain(saved["chain"]),
        limits=build(Limits, limits, Message("key")) if limits else None,
        transfers=tuple(
            FittedTransfer(
                *restored(Transfer, transfer),
                _axis(transfer),
                coerce(Metrics, transfer["metrics"]),
                coerce(Floats | None, transfer.get("coef")),
            )
            for transfer in saved["transfers"]
        ),
    )


def _axis(saved: dict[str, Any]) -> Axis:
    return Axis(coerce(Floats, saved["wavelength"]), unit_named(saved["unit"]))


def pack(calibrations: Sequence[Calibration], provenance: Provenance) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:

        def put(name: str, content: bytes | str) -> None:
            # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

        def put_array(value: Any) -> dict[str, str]:
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise CalibrantError(
                    "a step holds an object of the type {type}, which cannot be saved without pickle. A "
                    "model file can hold only arrays, numbers and text",
                    code="needs_pickle",
                    type=type(value).__name__,
                )
            name = f"arrays/{len(archive.filelist)}.npy"
            content = io.BytesIO()
            np.save(content, value, allow_pickle=False)
            put(name, content.getvalue())
            return {"$array": name}

        manifest = {
            "format_version": FORMAT_VERSION,
            "calibrant": __version__,
            "provenance": _fields(provenance, _PROVENANCE)
            | {"history": [_fields(change, _CHANGE) for change in provenance.history]},
            "calibrations": [_written(calibration) for calibration in calibrations],
        }
        put(_MANIFEST, json.dumps(manifest, default=put_array, indent=1))
    return out.getvalue()


def unpack(content: bytes) -> tuple[tuple[Calibration, ...], Provenance]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.filelist) > MAX_BYTES:
                raise CalibrantError(
                    "the unpacked model is larger than the limit of {limit:,} bytes",
                    code="file_too_large",
                    limit=MAX_BYTES,
                )

            def get_array(value: dict[str, Any]) -> Any:
                if "$array" not in value:
                    return value
                return np.load(io.BytesIO(archive.read(value["$array"])), allow_pickle=False)

            version = _version_of(archive)
            manifest = json.loads(archive.read(_MANIFEST), object_hook=get_array)
        for upgrade in (from_format_1, from_format_2)[version - 1 :]:
            manifest = upgrade(manifest)
        calibrations = tuple(map(_read, manifest["calibrations"]))
        return calibrations, build(Provenance, manifest["provenance"], Message("key"))
    except CalibrantError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy each have errors of their own
        pass_on_interrupt(error)
        raise CalibrantError(
            "this is not a calibrant model file, or it is damaged ({error})",
            code="damaged_file",
            error=repr(error)[:200],
        ) from error


def model_format(path: Path) -> int | None:
    """Read the format version of a model file.

    Args:
        path: any file.

    Returns:
        The version, or None if the file is not a model file.

    Raises:
        CalibrantError: if the model has a newer format than this release reads.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            return _version_of(archive)
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
        return None


def _version_of(archive: zipfile.ZipFile) -> int:
    version = json.loads(archive.read(_MANIFEST))["format_version"]
    if version > FORMAT_VERSION:
        raise CalibrantError(
            "this model has format version {version}, but calibrant {release} reads only up to version "
            "{supported}. Upgrade calibrant",
            code="newer_format",
            version=version,
            supported=FORMAT_VERSION,
            release=__version__,
        )
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"format version {version!r}")
    return int(version)
