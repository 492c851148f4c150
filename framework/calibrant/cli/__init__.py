"""The command line. All of its commands are plugins."""

import functools
import os
import sys
from typing import Any

import click

from calibrant import __version__
from calibrant.base.errors import CalibrantError, collect_warnings, printable
from calibrant.base.language import in_terminal, translated
from calibrant.base.messages import Message
from calibrant.base.registry import registry
from calibrant.base.threads import pause_garbage_collection
from calibrant.cli import options
from calibrant.cli.interrupts import noting_interrupts
from calibrant.cli.records import record
from calibrant.cli.windows import as_meant, print_in_any_code_page


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        print_in_any_code_page()
        if not args and "args" not in kwargs:  # calibrant is the main program of this process
            pause_garbage_collection()
            # Idle BLAS threads would spin for 0.1 s after each use, and take that time from the work.
            os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
        # On Windows, click would expand wildcards in every argument, even in the steps "[snv]" or the target
        # "fat?".
        kwargs["windows_expand_args"] = False
        try:
            return super().main(*args, **kwargs)
        except OSError as error:  # such as a full disk behind standard output
            place = error.filename or Message("cannot write the output")
            _print_to_stderr(
                Message("Error: {error}", error=Message.of(error.strerror or str(error)).at(place))
            )
            sys.stdout = None  # otherwise Python would try again at exit to write the remaining output
            sys.exit(1)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, as_meant(args) if sys.platform == "win32" else args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        with collect_warnings():  # a broken plugin is reported when a command is run
            return sorted({entry.name for entry in registry().of("command")})

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        """A package cannot replace one of calibrant's own commands."""
        claims = registry().named(name, "command")
        claims = [entry for entry in claims if entry.package == "calibrant"] or claims
        if len(claims) > 1:
            return click.Command(name, callback=lambda: registry().find(name, Message("command"), "command"))
        return options.with_language(claims[0].item) if claims else None

    def invoke(self, ctx: click.Context) -> Any:
        ctx.call_on_close(functools.partial(in_terminal.reset, in_terminal.set(True)))
        failure = None
        with collect_warnings() as warnings:
            try:
                with noting_interrupts():
                    return super().invoke(ctx)
            except CalibrantError as error:
                failure = error
            except (click.ClickException, OSError) as error:  # these are printed by `main`
                record("error", str(error))
                raise
            finally:
                for warning in warnings:
                    record("warning", warning)
                    _print_to_stderr(Message("Warning: {warning}", warning=warning))
        record("error", failure.message)
        _print_to_stderr(Message("Error: {error}", error=failure))
        raise click.exceptions.Exit(1)


def _print_to_stderr(message: Message) -> None:
    click.echo(printable(translated(message)), err=True)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="calibrant")
def main() -> None:
    """Build calibration models from spectra, and estimate their error on new samples.

    Try: calibrant run auto tecator --target fat
    """
