"""The command line. Commands import the framework when they run, so that `--help` is instant."""

from typing import Any

import click

from calibrant import __version__
from calibrant.base.errors import CalibrantError, collect_warnings
from calibrant.cli import calibrate, catalogue, examine, use


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with collect_warnings() as remarks:
            try:
                return super().invoke(ctx)
            except CalibrantError as error:
                raise click.ClickException(str(error)) from error
            finally:
                for remark in remarks:
                    click.echo(f"Warning: {remark}", err=True)


@click.group(
    cls=_Commands,
    commands=[
        calibrate.run,
        use.predict,
        calibrate.validate,
        calibrate.compare,
        use.transfer,
        use.export,
        examine.split,
        examine.outliers,
        examine.inspect,
        catalogue.steps,
        catalogue.recipes,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="calibrant")
def main() -> None:
    """Calibration models for spectra, with error figures that hold on new samples.

    Try: calibrant run spxy-cars-pls tecator --target fat
    """
