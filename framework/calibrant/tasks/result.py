"""A result as users hold it: with its plots, and the files that it is saved in."""

import json
from pathlib import Path

import attrs

from calibrant.base.errors import CalibrantError
from calibrant.base.files import PathLike, csv_bytes, csv_text
from calibrant.base.markup import facts_html
from calibrant.base.writing import refuse_overwriting, write_files
from calibrant.chains.modelfile import pack
from calibrant.report.figures.results import ResultPlots
from calibrant.report.page import report_html
from calibrant.report.summary import figure_table, headline, number
from calibrant.validation.findings import Findings

VALIDATION_FILES = ("report.html", "predictions.csv", "result.json")
FILES = (*VALIDATION_FILES, "model.calibrant", "recipe.yaml")


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Result(Findings):
    """A validated calibration. `targets["fat"].metrics` holds one target's figures."""

    inputs: list[Path]

    @property
    def plot(self) -> ResultPlots:
        """The report's figures, as in `result.plot.residuals()`; `result.plot()` is the main one."""
        return ResultPlots(self)

    def save(self, folder: PathLike, *, tsne: bool = False, model: bool = True) -> list[str]:
        """Write the files of `calibrant run`, or of `calibrant validate`, and return their names.

        `model=False` leaves out the model and its recipe, as one with a scikit-learn step must.
        """
        table = self.predictions
        contents = [
            report_html(self, tsne=tsne).encode(),
            csv_bytes(csv_text(list(table.columns), table.itertuples(index=False))),
            json.dumps(self.to_dict(), indent=1, allow_nan=False).encode(),
        ]
        if self.recipe and model:
            contents += [pack(self.model), self.recipe.to_yaml().encode()]
        else:
            refuse_replacing_a_run(Path(folder))
        files = {Path(folder) / name: content for name, content in zip(FILES, contents, strict=False)}
        refuse_overwriting(files, self.inputs)
        write_files(files)
        return [path.name for path in files]

    def __repr__(self) -> str:
        lines = [f"<Result: {self.sizes}"]
        for name, evaluation in self.targets.items():
            figures = {
                key: evaluation.metrics.get(key) for key in ("rmsecv", "rmsep", "accuracy_cv", "accuracy")
            }
            lines.append(
                f"{name}: " + ", ".join(f"{k} {number(v)}" for k, v in figures.items() if v is not None)
            )
        lines += [str(self.replicates), *(f"warning: {remark}" for remark in self.cautions)]
        return "\n  ".join(lines) + ">"

    def _repr_html_(self) -> str:
        tables = []
        for evaluation in self.targets.values():
            header, rows = figure_table(evaluation)
            tables.append(facts_html(headline(evaluation), rows, header))
        warnings = [("", remark) for remark in self.cautions]
        tables.append(facts_html("Replicates", [("", str(self.replicates))]))
        return "".join(tables) + (facts_html("Warnings", warnings) if warnings else "")


def refuse_replacing_a_run(folder: Path) -> None:
    if (folder / "recipe.yaml").exists() and (folder / "result.json").exists():
        raise CalibrantError(f"{folder} holds a run's own report, which would be lost; choose another --out")
