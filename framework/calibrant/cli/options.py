"""Options that commands share, as click decorators."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import calibrant as cb
from calibrant.base.language import LANGUAGES, using_language

__all__ = [
    "as_in_a_recipe",
    "batch",
    "group",
    "inputs_of",
    "jobs",
    "language",
    "out_file",
    "out_folder",
    "reading",
    "report",
    "resample",
    "scheduler",
    "seed",
    "target",
    "tsne",
    "with_language",
]

REFERENCES = "calibrant.references"  # the key of `--references` in click's `Context.meta`


def _name_or_false(_context: click.Context, _option: click.Parameter, name: str | None) -> str | bool | None:
    return False if str(name).lower() == "false" else name


target = click.option(
    "--target",
    multiple=True,
    metavar="NAME",
    help="The column to predict. Repeat the option for several targets.",
)
seed = click.option("--seed", type=click.IntRange(0), metavar="N", help="The seed for all random choices.")
out_file = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file instead of standard output.",
)
out_folder = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results. The default is a new folder: calibrant-results, "
    "calibrant-results-2, ...",
)
resample = click.option(
    "--resample",
    is_flag=True,
    help="Interpolate the spectra to the model's wavelengths. They must cover the model's range.",
)
group = click.option(
    "--group",
    metavar="NAME",
    callback=_name_or_false,
    help="The column that defines groups of scans that are never split, or `false` for no groups. "
    "By default, replicate scans are detected automatically.",
)
batch = click.option(
    "--batch",
    metavar="NAME",
    callback=_name_or_false,
    help="The column that identifies batches, such as days or lots, or `false` for no batches. By "
    "default, the column is recognised by its title.",
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Use the cluster of this Dask scheduler.")


def _use_language(context: click.Context, _option: click.Parameter, language: str | None) -> str | None:
    if language:
        context.find_root().with_resource(using_language(language))
    return language


language_option = functools.partial(
    click.option,
    "--language",
    type=click.Choice(LANGUAGES),
    is_eager=True,
    callback=_use_language,
    help="The language of the report and the messages: en (English) or zh (Chinese).",
)
language = language_option()
jobs = click.option(
    "--jobs",
    default="auto",
    metavar="N",
    callback=lambda context, option, text: text if text == "auto" else click.INT(text, option, context),
    help="The number of processes, or -1 for one per core. The default (auto) depends on the amount of work.",
)
tsne = click.option("--tsne", is_flag=True, help="Add a t-SNE map of the samples to the report.")


_READING = {
    "sheet": "The sheet to read from a workbook.",
    "variable": "The MATLAB variable, block of columns or kind of spectrum, if a file contains several.",
    "layout": "Whether the samples are in `rows` or in `columns`.",
    "unit": "The unit of the wavelength axis: nm, cm-1 or um.",
    "id_column": "The title of the column of sample ids, or `none`.",
    "axis": "The wavelength axis: its number if there are several (1, 2), a MATLAB variable, the "
    "range as FIRST,LAST, or `none`.",
    "decimal": "The decimal mark: a point (.) or a comma (,).",
    "id_pattern": "A regular expression whose first group extracts the sample id from the name of a scan.",
    "quantity": "What was measured: absorbance, transmittance, reflectance, intensity or unknown.",
    "missing": "An additional code for a missing value, such as -999. Repeat the option for several codes.",
    "encoding": "The encoding of a text file, such as shift_jis, cp1251 or big5.",
    "properties": "The columns with reference values in a table without titles: last, last:3, first or none.",
    "join": "Match the reference values to the spectra by `id`, or by `position` if there are no ids.",
    "time": "The column of dates, times or numbers that says when each scan was made, or `none`.",
    "references": "A separate table of reference values, matched by sample id. Give a file, or `{path: "
    "FILE, sheet: ...}`.",
}


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `cb.read` to a command. Use it as a decorator.

    Args:
        command: a function with a parameter `reading`, which receives the options that were given as a dict.
            If the function has its own parameter `resample`, no `--resample` option is added.

    Returns:
        The function with the options added.
    """
    has_own_resample = "resample" in inspect.signature(command).parameters

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _READING}
        given = {name: value for name, value in values.items() if value not in (None, ())}
        if not has_own_resample and arguments.pop("resample"):
            given["resample"] = True
        if "axis" in given:
            given["axis"] = _axis(given["axis"])
        if given.get("references", "").startswith("{") and not Path(given["references"]).exists():
            given["references"] = as_in_a_recipe(given["references"])
        click.get_current_context().meta[REFERENCES] = given.get("references")
        command(**arguments, reading=given)

    if not has_own_resample:
        meaning = "Interpolate files with slightly different wavelengths to a common axis."
        click.option("--resample", is_flag=True, help=meaning)(wrapper)
    for name, meaning in reversed(_READING.items()):
        click.option(f"--{name.replace('_', '-')}", help=meaning, multiple=name == "missing")(wrapper)
    return wrapper


def report(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `Result.save` to a command. Use it as a decorator.

    Args:
        command: a function with a parameter `report`, which receives the options as a dict for
            `save_and_show`.

    Returns:
        The function with the options added.
    """

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in ("figures", "language")}
        given = {name: value for name, value in values.items() if value}
        if "figures" in given:  # report a missing font before the work starts
            from calibrant.results.renderer import renderers

            for renderer in renderers():
                renderer.check_options(given["figures"], arguments.get("target") or ())
        command(**arguments, report=given)

    formats = click.Choice(["pdf", "svg", "png", "tiff"])
    language(wrapper)
    meaning = "Also save each plot as a figure for publication, with its data."
    click.option("--figures", type=formats, help=meaning)(wrapper)
    return wrapper


def with_language(command: click.Command) -> click.Command:
    """Add `--language` to a command that lacks it, for its errors and warnings.

    Args:
        command: the command. Those at the top level get the option without this call.

    Returns:
        The same command.
    """
    if not any(parameter.name == "language" for parameter in command.params):
        language_option(expose_value=False)(command)
    return command


def inputs_of(given: Sequence[str], data: Sequence[str], reading: dict[str, Any]) -> list[str | Path]:
    """List the input files that `--out` must not overwrite, as far as they are known.

    Args:
        given: the recipes or models that the command was given.
        data: its data files or folders.
        reading: its reading options.

    Returns:
        The recipes or models and the data, including the files that the first recipe names.
    """
    files = [name for name in given if Path(name).is_file()]  # the others are standard recipes
    try:
        return [*files, *cb.Recipe.load(given[0]).with_data(tuple(data), **reading).inputs]
    except cb.CalibrantError:  # the file is a model, or the workflow will report the problem
        return [*files, *data]


def as_in_a_recipe(text: str | None) -> Any:
    """Parse an option's text as YAML, such as a step with its parameters.

    Args:
        text: the text, or None if the option was not given.

    Returns:
        The value as a recipe would contain it. None and empty text are returned unchanged.

    Raises:
        CalibrantError: if the text is not valid YAML.
    """
    from calibrant.base.yamltext import parse_yaml

    return parse_yaml(text) if text else text


def _axis(text: str) -> Any:
    try:
        numbers = [float(part) for part in re.split("[,:]", text.strip("[] "))]
    except ValueError:
        return text
    return numbers if len(numbers) > 1 else numbers[0]
