"""The command that gives a saved model's results: for scans, for samples, or for the pixels of an image."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import calibrant as cb
from calibrant.cli import options
from calibrant.messages import COMMAS, at, joined
from calibrant_plugins.imaging.commands import dark, white

if TYPE_CHECKING:
    import pandas as pd

_MAX_LISTED = 5
_NEARLY_ALL = 0.9  # if a larger share of the pixels are outliers, the units are probably wrong


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--summary", is_flag=True, help="Write one row for each sample, with its replicate scans averaged."
)
@options.out_file
@options.resample
@click.option(
    "--saturation", type=float, metavar="LEVEL", help="In an image, mask the pixels that reach this level."
)
@white
@dark
@options.language
@options.reading
def predict(
    model_file: str,
    files: tuple[str, ...],
    summary: bool,
    out: Path | None,
    resample: bool,
    saturation: float | None,
    white: str | None,
    dark: str | None,
    language: str | None,
    reading: dict[str, Any],
) -> None:
    """Predict new spectra with a saved model, from files or folders.

    The results are written as CSV. Use --out NAME.xlsx for a workbook of the summary, or --out NAME.nc for
    prediction maps of an image. A file that cannot be used gets its own row, and the exit code is then 1.
    """
    from calibrant.cli.output import claim_file, progress_bar
    from calibrant.io import with_wildcards_expanded

    suffix = out.suffix.lower() if out else ""
    if suffix in (".xls", ".xlsm", ".ods"):
        with at(out):
            raise cb.CalibrantError(
                "results cannot be saved as {suffix}. Use a file name that ends in .xlsx or .csv",
                code="wrong_extension",
                suffix=suffix,
            )
    files = tuple(map(str, with_wildcards_expanded(files)))
    references = {name: path for name, path in (("white", white), ("dark", dark)) if path}
    claim_file(out, [model_file, *files, *references.values()], is_csv=suffix not in (".nc", ".xlsx"))
    model = cb.load(model_file)
    if out and suffix == ".nc":
        if summary:
            raise cb.CalibrantError(
                "`--summary` makes a table, not maps. Give `--out` a name that ends in .xlsx or .csv",
                code="option_does_not_apply",
            )
        _predict_image(model, files, out, reading, references, resample=resample, saturation=saturation)
        return
    if references:
        raise cb.CalibrantError(
            "`--white` and `--dark` apply only to maps. Give `--out` a name that ends in .nc, or extract the "
            "spectra of the objects with `calibrant extract` and predict those spectra",
            code="option_does_not_apply",
        )
    if saturation is not None:
        raise cb.CalibrantError(
            "`--saturation` applies only to maps. Give `--out` a name that ends in .nc",
            code="option_does_not_apply",
        )

    summary = summary or suffix == ".xlsx"
    with progress_bar(cb.Message("Files")) as progress:
        table = cb.predict(model, files, summary=summary, resample=resample, progress=progress, **reading)
    is_unreadable = table["status"] == "unreadable"
    problems = _listed(list(dict.fromkeys(table["reason"][is_unreadable])))
    if is_unreadable.all() and out and out.exists():  # a mistyped input must not overwrite earlier results
        raise cb.CalibrantError(
            "nothing could be predicted, so {file} was not changed:\n  {problems}",
            code="nothing_predicted",
            file=out,
            problems=problems,
        )
    _write(table, model, out, language)
    if is_unreadable.all():
        raise cb.CalibrantError(
            "nothing could be predicted:\n  {problems}", code="nothing_predicted", problems=problems
        )
    if summary:
        _sum_up_samples(model, table[~is_unreadable])
    else:
        _sum_up_scans(model, table[~is_unreadable])
    if is_unreadable.any():
        raise cb.CalibrantError(
            "the following are marked as unreadable, and all other spectra were predicted:\n  {problems}",
            code="unreadable_scans",
            problems=problems,
        )


def _listed(problems: list[str]) -> str:
    n_more = len(problems) - _MAX_LISTED
    rest = cb.Message("and {n} more", n=n_more) if n_more > 0 else None
    return joined([*problems[:_MAX_LISTED], rest], "\n  ")


def _write(table: "pd.DataFrame", model: "cb.Model", out: Path | None, language: str | None) -> None:
    from calibrant.cli.output import write_csv
    from calibrant.io import written_aside
    from calibrant.samples import with_decimals

    if out and out.suffix.lower() == ".xlsx":
        with written_aside(out) as (part,):
            part.write_bytes(cb.results_workbook(table, model, language or "en"))
        return
    printed = with_decimals(table)
    write_csv(list(printed), printed.itertuples(index=False), out)


def _sum_up_samples(model: "cb.Model", table: "pd.DataFrame") -> None:
    from calibrant.cli.output import say

    counts = [f"{count} {status}" for status, count in table["status"].value_counts().items()]
    words = cb.Message(
        "Predicted {samples} from {scans}. Status: {counts}.",
        samples=cb.Message.plural("{n} sample", "{n} samples", n=len(table)),
        scans=cb.Message.plural("{n} scan", "{n} scans", n=table["n_scans"].sum()),
        counts=joined(counts, COMMAS),
    )
    say(words, err=True)
    if not model.has_limits:
        _sum_up(model, len(table), {})
    elif remarked := table["sample"][(table["status"] == "ok") & (table["reason"] != "")].tolist():
        cb.warn(
            "Samples with the status ok that have an atypical or excluded scan: {samples}.",
            code="atypical_scans",
            samples=cb.listing(remarked),
        )


def _sum_up_scans(model: "cb.Model", table: "pd.DataFrame") -> None:
    flags = table[["target"]].assign(
        **{status: table["status"] == status for status in ("outlier", "no_match", "ambiguous")},
        out_of_range=[_is_outside_range(reason) for reason in table["reason"]],  # outliers may be, too
    )
    counts = flags.groupby("target", sort=False).sum().to_dict("list")
    _sum_up(model, len(table) // len(model.targets), counts)


def _is_outside_range(reason: cb.Message) -> bool:
    from calibrant.metrics import reasons_in

    return any(part.code == "outside_calibrated_range" for part in reasons_in(reason))


def _predict_image(
    model: "cb.Model",
    files: tuple[str, ...],
    out: Path,
    reading: dict[str, Any],
    references: dict[str, Any],
    **options: Any,
) -> None:
    from calibrant.cli.output import progress_bar, say

    if find_spec("h5py") is None:
        raise cb.CalibrantError(
            "a netCDF file of maps needs the package h5py. Install it with `pip install h5py`",
            code="missing_package",
        )
    from calibrant_plugins.imaging.maps import write_maps

    if len(files) > 1:
        raise cb.CalibrantError(
            "{file} can hold the maps of one image, but {n} were given",
            code="several_images",
            file=out,
            n=len(files),
        )
    if unused := sorted(reading.keys() - {"unit", "axis", "quantity"}):
        raise cb.CalibrantError(
            "the option {name} does not apply to an image", code="option_does_not_apply", name=unused[0]
        )
    if references:  # the saturation level refers to the raw counts
        references = references | {"saturation": options.pop("saturation")}
    cube = cb.open_image(files[0], **references, **reading)
    with at(files[0]), progress_bar(cb.Message("Rows")) as progress:
        counts = write_maps(model, cube, out, progress, **options)
    n_pixels = cube.shape[0] * cube.shape[1]
    masked = cb.Message(
        "{n} of {n_pixels} pixels were masked as dead or saturated.",
        code="pixels_masked",
        n=counts["masked"],
        n_pixels=n_pixels,
    )
    say(masked, err=True)
    n_predicted = n_pixels - counts.pop("masked")
    _sum_up(model, n_predicted, counts)
    if model.has_limits and counts["outlier"].max() > _NEARLY_ALL * n_predicted:
        cb.warn(
            "Nearly all pixels are outliers. Check that the image has the units of the calibration spectra.",
            code="many_outliers",
        )
    say(cb.Message("Saved {file} and {other}", file=out, other=out.with_suffix(".png")))


def _sum_up(model: "cb.Model", n_predicted: int, counts: Mapping[Any, Any]) -> None:
    """Print a line for each target. `counts` maps a status, such as `outlier`, to a count for each target."""
    from calibrant.cli.output import say

    if not model.has_limits:
        cb.warn(
            "This model was fitted without validation, so it has no prediction intervals or outlier limits.",
            code="not_validated",
        )
        return
    for column, name in enumerate(model.targets):
        count = {status: values[column] for status, values in counts.items()}
        if not model[name].calibrations[0].classes:
            words = cb.Message(
                "{n} predicted, {outlier} flagged as outliers, {out_of_range} outside the calibration range.",
                n=n_predicted,
                outlier=count["outlier"],
                out_of_range=count["out_of_range"],
            )
        elif "no_match" in count:
            words = cb.Message(
                "{n} predicted, {outlier} flagged as outliers, {no_match} with no matching class, "
                "{ambiguous} ambiguous.",
                n=n_predicted,
                outlier=count["outlier"],
                no_match=count["no_match"],
                ambiguous=count["ambiguous"],
            )
        else:
            words = cb.Message(
                "{n} predicted, {outlier} flagged as outliers.", n=n_predicted, outlier=count["outlier"]
            )
        say(words.at(name), err=True)
