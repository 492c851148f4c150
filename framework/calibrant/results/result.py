"""`Result`: what any workflow reports. The terminal, a notebook and report.html only render it."""

import copy
import functools
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from calibrant.base.errors import CalibrantError, PluginFaultError, warn
from calibrant.base.files import PathLike, csv_file, json_file
from calibrant.base.language import using_language
from calibrant.base.messages import COMMAS, Message, joined
from calibrant.base.outputs import write_outputs
from calibrant.base.registry import registry, running
from calibrant.data.samples.table import SampleTable
from calibrant.model.evaluation import Evaluation
from calibrant.model.file import pack
from calibrant.model.model import Model
from calibrant.plotting.drawing import Figure
from calibrant.recipes.recipe import Recipe
from calibrant.results.findings import SampleSets
from calibrant.results.parts import (
    OverviewPart,
    Part,
    Plots,
    Problems,
    Section,
    SheetTable,
    Text,
    as_notebook_html,
    as_plain_text,
)
from calibrant.results.plots.results import ResultPlots
from calibrant.results.renderer import Renderer, Rendering, renderers

MODEL_FILES = ("model.calibrant", "recipe.yaml")
_STATISTICS_FILE = "statistics.csv"
FEWEST_FOR_A_MAP = 4  # rows


def file_names(table: str) -> tuple[str, ...]:
    """The files that a result with this `table_name` may be saved as, apart from a model and attachments."""
    return (
        f"{table}.csv",
        "result.json",
        _STATISTICS_FILE,
        *(name for renderer in renderers() for name in renderer.file_names),
    )


def kind_of(table: str, *, has_model: bool) -> str:
    """What the manifest of its folder calls a result."""
    return "run" if has_model else table


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Result:
    """What a workflow reports. Only the `title` is required.

    A report opens with the overview, the warnings and the main plot, and its further sections follow. The
    arguments `main_plots` and `sections` are functions that make those plotly figures and sections. They are
    called when the result is saved, so that the plots get the language of that call.

    Attributes:
        title: the title of the report.
        subtitle: a line under the title.
        overview: the short summary, for the report's first screen, a terminal or a notebook: a `Verdict`,
            a few of `Statistic`, and any `Text` or small `Table`.
        summary: what result.json holds.
        table: the main table: a row for each prediction, or for each recipe compared.
        table_name: the name of its CSV file.
        statistics: the statistics of the reference values in each set, for statistics.csv.
        warnings: all warnings that were given.
        inputs: the files that were read, which `save` never overwrites.
        sheets: the tables of a workbook, by the names of their sheets.
        attachments: further files for `save`, by name, each with a function that makes it for a language.
        is_lasting: the result took long or is needed later, so only one of its kind may replace it.
        replicates: which scans were taken to be of one sample.
        targets: each target's predictions and `metrics`; none in a comparison.
        sets: how the samples were divided, in a run or a validation.
        recipe: the recipe as it was run; None for a validation or a comparison.
    """

    title: str
    subtitle: str = ""
    overview: Sequence[OverviewPart] = ()
    summary: dict[str, Any] = attrs.Factory(dict)
    table: pd.DataFrame = attrs.Factory(pd.DataFrame)
    table_name: str = "table"
    statistics: pd.DataFrame = attrs.Factory(pd.DataFrame)
    warnings: Sequence[str] = ()
    inputs: Sequence[Path] = ()
    sheets: Mapping[str, Sequence[SheetTable]] = attrs.Factory(dict)
    attachments: Mapping[str, Callable[[str], bytes]] = attrs.Factory(dict)
    is_lasting: bool = False
    replicates: SampleTable | None = None
    targets: dict[str, Evaluation] = attrs.Factory(dict)
    sets: SampleSets | None = None
    recipe: Recipe | None = None
    _main_plots: Callable[[], Iterable[Figure]] | None = None
    _sections: Callable[[], Iterable[Section]] | None = None
    _model: Model | None = None
    _plot: ResultPlots | None = None

    def sections(self, tsne: bool = False) -> list[Section]:
        """Draw the sections of the report, in the current language.

        Args:
            tsne: add a t-SNE map of a run's samples.

        Returns:
            The summary, which is the first screen of the report, and then the other sections.
        """
        opening: list[Part] = list(self.overview)
        if self.cautions:
            opening.append(Problems(self.cautions))
        if self._main_plots:
            opening.append(Plots.of(*self._main_plots()))
        sections = [Section(Message("Summary"), opening), *self.details()]
        if tsne and self._plot and self.sets and len(self.sets.in_use) >= FEWEST_FOR_A_MAP:
            sections.insert(-1, Section("t-SNE", [Plots.of(self._plot.coverage("tsne"))]))
        return sections

    def details(self) -> list[Section]:
        """Draw only the sections that follow the summary, as for a workflow that extends another's report.

        Returns:
            The sections, in the current language.
        """
        return list(self._sections()) if self._sections else []

    @property
    def model(self) -> Model:
        """The model that was made, or validated."""
        if self._model is None:
            raise CalibrantError(
                "this result has no model; `cb.run` makes one from a recipe", code="no_model"
            )
        return self._model

    @property
    def plot(self) -> ResultPlots:
        """The report's plots, as in `result.plot.residuals()`; `result.plot()` is the main one."""
        if self._plot is None:
            raise CalibrantError(
                "the plots of this result are only in its report; write the report with `save`",
                code="no_plots",
            )
        return self._plot

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each sample and target, in the data's order.

        `predicted` comes from the final model, so for a calibration row it is a fit; `predicted_cv` is its
        prediction in cross-validation.
        """
        if not self.targets:
            raise CalibrantError("this result has no predictions; see its `table`", code="no_predictions")
        return self.table.copy()

    @property
    def metrics(self) -> pd.DataFrame:
        """The performance statistics, with a row for each target. Those of single classes are left out."""
        if not self.targets:
            raise CalibrantError("this result has no targets; see its `table`", code="no_metrics")
        rows = {
            name: {key: value for key, value in evaluation.metrics.items() if isinstance(value, numbers.Real)}
            for name, evaluation in self.targets.items()
        }
        table = pd.DataFrame.from_dict(rows, orient="index", dtype=float)
        return table.rename_axis("target")

    @property
    def cautions(self) -> list[str]:
        """The warnings to show beside the overview. One that concerns several targets is given once."""
        return once_each([remark for remark in self.warnings if remark != str(self.replicates)], self.targets)

    def to_dict(self) -> dict[str, Any]:
        """Get the content of result.json.

        Returns:
            A copy of the `summary`, with the warnings as text under `warnings` and as data under `messages`.
        """
        messages = [Message.of(warning).to_dict() for warning in self.warnings]
        return copy.deepcopy(self.summary) | {"warnings": list(self.warnings), "messages": messages}

    def save(
        self,
        folder: PathLike,
        *,
        tsne: bool = False,
        model: bool = True,
        figures: str | None = None,
        language: str = "en",
    ) -> list[str]:
        """Write the report and the other files, as the workflow's command does.

        An earlier model in the folder, and any file that was edited, is kept in the subfolder `earlier`.

        Args:
            folder: where to write. It is created if necessary.
            tsne: add a t-SNE map of the samples to the report.
            model: also write a run's model and recipe. A model with a scikit-learn step needs False.
            figures: `pdf`, `svg`, `png` or `tiff`, to write each plot for a journal, with its numbers.
            language: `en` or `zh`.

        Returns:
            The names of the files that were written, the report first.

        Raises:
            CalibrantError: if the folder cannot be written, or an input would be overwritten.
        """
        folder = Path(folder)
        has_model = bool(self.recipe and model)
        rendering = Rendering(self, figures, tsne)
        kind = kind_of(self.table_name, has_model=has_model)
        write = functools.partial(
            write_outputs, folder, kind, inputs=self.inputs, is_lasting=has_model or self.is_lasting
        )
        with using_language(language):
            for renderer in renderers():
                renderer.check_options(figures, None)
            files = self._data_files(language, has_model=has_model)
            if renderers():
                _ = rendering.sections  # drawn first, so that no renderer is blamed for a fault in them
            for renderer in renderers():
                if not renderer.is_addition:
                    files |= _rendered(renderer, rendering)
            earlier = folder / MODEL_FILES[0]
            replaces_model = has_model and earlier.is_file() and earlier.read_bytes() != files[earlier.name]
            write(files, keep=(*MODEL_FILES, "result.json") if replaces_model else ())
            try:
                files |= _write_additions(rendering, write)
            except (CalibrantError, OSError) as error:
                raise CalibrantError(
                    "the results were saved in {folder}, but not all figures: {error}",
                    code="figures_failed",
                    folder=folder,
                    error=error,
                ) from error
        return sorted(files, key=lambda name: not name.endswith(".html"))  # the one to open comes first

    def render(self, renderer: str, language: str = "en", *, figures: str | None = None) -> dict[str, bytes]:
        """Make the files of one renderer, without writing them.

        Args:
            renderer: its name, such as `html`.
            language: `en` or `zh`.
            figures: the format for the renderer `figures`, as in `save`.

        Returns:
            The content of each file, by its name.
        """
        with using_language(language):
            chosen = registry().find(renderer, Message("renderer"), "renderer").item()
            chosen.check_options(figures, None)
            with running(chosen, name_it=False):
                return dict(chosen.render(Rendering(self, figures)))

    def _data_files(self, language: str, *, has_model: bool) -> dict[str, bytes]:
        files = {}
        main = self.table.reset_index() if self.table.index.name else self.table
        for name, table in ((f"{self.table_name}.csv", main), (_STATISTICS_FILE, self.statistics)):
            if len(table.columns):
                files[name] = csv_file(list(table.columns), table.itertuples(index=False))
        files["result.json"] = json_file(self.to_dict())
        if self.recipe and has_model:
            contents = pack(self.model.calibrations, self.model.provenance), self.recipe.to_yaml().encode()
            files |= zip(MODEL_FILES, contents, strict=True)
        return files | {name: make(language) for name, make in self.attachments.items()}

    def __repr__(self) -> str:
        return as_plain_text([Text(self.title), *self.overview, *self._warned()])

    def _repr_html_(self) -> str:
        return as_notebook_html([Text(self.subtitle, self.title), *self.overview, *self._warned()])

    def _warned(self) -> list[Text]:
        return [Text(remark, Message("Warning:")) for remark in self.cautions]


def once_each(remarks: Iterable[str], targets: Collection[str]) -> list[str]:
    """Merge remarks that differ only in their first place, which is one of the `targets`."""
    targets_of: dict[Message, list[str]] = {}
    for remark in map(Message.of, remarks):
        named = [place for place in remark.places[:1] if place in targets]
        targets_of.setdefault(remark.with_places(remark.places[len(named) :]), []).extend(named)
    return [remark.at(joined(named, COMMAS)) if named else remark for remark, named in targets_of.items()]


def _rendered(renderer: Renderer, rendering: Rendering) -> dict[str, bytes]:
    """A faulty plugin must not cost a long run its model, so its crash is only a warning."""
    try:
        with running(renderer, name_it=False):
            return dict(renderer.render(rendering))
    except PluginFaultError as error:
        warn("A file was not written: {error}", code="renderer_failed", error=error)
        return {}


def _write_additions(rendering: Rendering, write: Callable[..., None]) -> dict[str, bytes]:
    """Write the files of the renderers that come last. Files made before an error are written too."""
    files: dict[str, bytes] = {}
    try:
        for renderer in renderers():
            if renderer.is_addition:
                with running(renderer, name_it=False):
                    files.update(renderer.render(rendering))
    finally:
        if files:
            write(files, is_addition=True)
    return files
