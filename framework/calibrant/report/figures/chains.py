"""Figures of what a chain did to the spectra."""

from collections.abc import Iterator

import numpy as np

from calibrant.base.errors import CalibrantError
from calibrant.chains.chain import Chain, count_preprocessors, labels_of
from calibrant.chains.details import details_of
from calibrant.plots.drawing import GREY, ORANGE, Figure, axis_title, evenly, figure, line
from calibrant.steps.data import Data
from calibrant.steps.guards import running
from calibrant.validation.evaluation import Bands


def bands_figure(bands: Bands, preprocessed: Data) -> Figure:
    axis = bands.axis.values
    mean = np.interp(axis, preprocessed.wavelength, preprocessed.x.mean(axis=0))
    kept = np.flatnonzero(bands.kept)
    kept = kept[evenly(len(kept), 1500)]
    traces = [
        line(
            axis,
            bands.frequency,
            line={"color": "#56B4E9", "width": 1, "shape": "hvh"},
            yaxis="y2",
            fill="tozeroy",
            name="Share of folds that kept it",
            breaks=False,
        ),
        line(axis, mean, line={"color": GREY, "width": 1.2}, name="Mean spectrum"),
        {
            "x": axis[kept],
            "y": mean[kept],
            "mode": "markers",
            "marker": {"color": ORANGE, "size": 6},
            "name": "Kept",
        },
    ]
    return figure(
        traces,
        "Selected wavelengths",
        axis_title(bands.axis.unit),
        "Signal",
        "Above, the final model's wavelengths on the mean spectrum. Below, how often the validation folds "
        "chose each one: a band that few of them chose may owe its place to chance.",
        yaxis={"domain": [0.36, 1]},
        yaxis2={"domain": [0, 0.28], "range": [0, 1.02], "tickformat": ".0%", "title": {"text": "Folds"}},
        xaxis={"anchor": "y2"},
    )


def preprocessing_of(chain: Chain) -> str:
    return " > ".join(labels_of(chain.steps)[: count_preprocessors(chain.steps)])


def step_figures(chain: Chain) -> Iterator[tuple[str, list[Figure] | CalibrantError]]:
    """Each step's label and its own figures, or why it could not draw them."""
    from plotly.graph_objects import Figure as PlotlyFigure

    for step, (label, details) in zip(chain.steps, details_of(chain).items(), strict=False):
        try:
            with running(step):
                figures = list(step.plot(details))
                if not all(isinstance(each, PlotlyFigure) for each in figures):
                    raise TypeError("plot must yield plotly figures")
        except CalibrantError as error:
            yield label, error
        else:
            yield label, figures
