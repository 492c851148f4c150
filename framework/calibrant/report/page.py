"""report.html, for a run or for the validation of a saved model."""

from collections.abc import Iterator

from calibrant.base.errors import CalibrantError, listing, warn
from calibrant.chains.chain import Chain
from calibrant.chains.origin import versions
from calibrant.plots.drawing import less_detail
from calibrant.report.figures.chains import preprocessing_of, step_figures
from calibrant.report.figures.results import ResultPlots
from calibrant.report.parts import Code, Heading, Part, Plot, Plots, Section, Table, Text, render
from calibrant.report.summary import (
    confusion_rows,
    figure_table,
    headline,
    search_table,
    selection_lines,
    significance_table,
)
from calibrant.report.words import in_plain_words
from calibrant.validation.evaluation import Evaluation
from calibrant.validation.findings import Findings


def report_html(result: Findings, *, tsne: bool = False) -> str:
    plot, evaluations = ResultPlots(result), list(result.targets.values())
    of = {each.name: f": {each.name}" if len(evaluations) > 1 else "" for each in evaluations}
    sections = [Section.of("In plain words", in_plain_words(result))]
    with less_detail(min(1, 5 / len(evaluations))):
        sections += [Section.of(f"Figures{of[each.name]}", _figures(each, plot)) for each in evaluations]
        sections += [
            Section.of("Spectra", _spectra(evaluations, plot)),
            Section.of("Samples", _samples(result, plot, tsne)),
        ]
        for chain in result.model.chains if result.recipe else ():
            name = f": {listing(chain.targets)}" if len(result.model.chains) > 1 else ""
            sections.append(Section.of(f"Steps{name}", _steps(chain, result.targets[chain.targets[0]], plot)))
    sections.append(Section.of("Provenance", _provenance(result)))
    return render(
        f"{'Calibration' if result.recipe else 'Validation'} of {listing(result.targets)}",
        "; ".join(
            filter(
                None, [listing(result.files, 3) if result.files else "", result.sizes, str(result.model.axis)]
            )
        ),
        sections,
    )


def _figures(evaluation: Evaluation, plot: ResultPlots) -> Iterator[Part]:
    name = evaluation.name
    yield Table(*figure_table(evaluation), headline(evaluation))
    if evaluation.tests:
        yield Table(*significance_table(evaluation), "Tests at the 5% level")
    if evaluation.data.classes:
        caption, header, rows = confusion_rows(evaluation)
        meaning = (
            " Sensitivity is the share of a class that was found; specificity, the share of the others "
            "kept out of it."
        )
        yield Table(header, rows, caption + meaning)
    figures = (
        [plot.confusion(name)] if evaluation.data.classes else [plot.predicted(name), plot.residuals(name)]
    )
    figures += [plot.influence(name)] if evaluation.chain.trust else []
    yield Plots.of(*figures)


def _spectra(evaluations: list[Evaluation], plot: ResultPlots) -> Iterator[Part]:
    treatments = {preprocessing_of(each.chain): each.name for each in reversed(evaluations)}
    yield Plots.of(plot.spectra(), *(plot.preprocessed(name) for steps, name in treatments.items() if steps))


def _samples(result: Findings, plot: ResultPlots, tsne: bool) -> Iterator[Part]:
    if (recipe := result.recipe) and recipe.split:
        yield Text(f"The test set was set aside by {recipe.split.name} before anything was fitted.")
    elif recipe:
        yield Text("The recipe has no split, so every sample calibrates.")
    figures = [plot.distribution(name) for name in result.targets]
    if len(result.division.calibration) + len(result.division.test) > 3:
        figures += [plot.coverage(), *([plot.coverage("tsne")] if tsne else [])]
    yield Plots.of(*figures)


def _steps(chain: Chain, evaluation: Evaluation, plot: ResultPlots) -> Iterator[Part]:
    yield Text(str(chain), "The final model:")
    if evaluation.search:
        caption, header, rows = search_table(evaluation, 20)
        yield Table(header, rows, caption + " result.json lists them all.")
    if evaluation.bands:
        yield Text(selection_lines(evaluation)[0] + ".")
        yield Plots.of(plot.bands(evaluation.name))
    plots = []
    for label, figures in step_figures(chain):
        if isinstance(figures, CalibrantError):
            warn(f"A plot is missing from the report: {figures}")
            yield Text(f"A plot is missing: {figures}")
        else:
            plots += [Plot.of(figure, label) for figure in figures]
    yield Plots(plots)


def _provenance(result: Findings) -> Iterator[Part]:
    origin = result.model.origin
    files = list(result.files.items())
    rows = [(f"SHA-256 of {name}", digest) for name, digest in files[:20]]
    rows += [("Further files", str(len(files) - 20))] if len(files) > 20 else []
    rows.append(("SHA-256 of the values", result.data_sha256))
    if origin and not result.recipe:
        rows.append(("SHA-256 of the calibration's values", origin.data_sha256))
    rows += [("Seed", str(origin.seed))] if origin else []
    rows.append(("Excluded samples", listing(result.excluded, 1000)))
    rows.append(("Versions", ", ".join(f"{name} {version}" for name, version in versions().items())))
    yield Table((), rows)
    if origin:
        yield Heading("Recipe, with every default filled in")
        yield Code(origin.recipe)
