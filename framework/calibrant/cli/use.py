"""Commands that use a saved model."""

from pathlib import Path
from typing import Any

import click

import calibrant as cb
from calibrant.cli import options


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.out_file
@options.resample
@options.reading
def predict(
    model_file: str, files: tuple[str, ...], out: Path | None, resample: bool, reading: dict[str, Any]
) -> None:
    """Predict new spectra with a saved model, as CSV."""
    import pandas as pd

    from calibrant.cli.output import write_csv
    from calibrant.files import refuse_overwriting
    from calibrant.predicting import COLUMNS

    refuse_overwriting([out] if out else [], [model_file, *files])
    model = cb.load(model_file)
    tables = []
    for file in files:
        spectra = cb.read(file, **reading)
        with cb.at(file):
            tables.append(
                model.predict(spectra, resample=resample)
                .drop_dims("class", errors="ignore")
                .to_dataframe(["sample", "target"])
            )
    table = pd.concat(tables).reset_index()
    header = ["sample", "target", *COLUMNS]
    write_csv(header, table.reindex(columns=header).itertuples(index=False), out)
    if not model.has_limits:
        cb.warn("This model was fitted without validation, so it has no intervals or outlier limits.")
        return
    for name, rows in table.groupby("target", sort=False):
        outside = (
            ""
            if model[str(name)].chains[0].classes
            else f", {rows['out_of_range'].sum()} outside the calibrated range"
        )
        click.echo(
            f"{name}: {len(rows)} predicted, {rows['outlier'].sum()} flagged as outliers{outside}.", err=True
        )
