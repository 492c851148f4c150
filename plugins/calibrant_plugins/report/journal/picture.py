"""One plot as a file of a journal's column width."""

import io
import itertools
import textwrap
from typing import Any

import matplotlib as mpl
import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from calibrant import Message
from calibrant.messages import COMMAS, joined
from calibrant_plugins.report.journal.axes import Panels
from calibrant_plugins.report.journal.fonts import families_for, fonts_for
from calibrant_plugins.report.journal.marks import draw_annotations, draw_shapes, make_room_for
from calibrant_plugins.report.journal.spec import SMALL, CannotDrawError, Spec, traces_of
from calibrant_plugins.report.journal.traces import Traces

WIDTH = 3.4  # inches, which is 86 mm
DPI = 600
_MAX_LEGEND_WIDTH = 0.98  # of the figure's width
DRAWN = ("scatter", "scattergl", "bar", "heatmap", "image")

_STYLE: Any = {
    "font.size": 8,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
    "legend.fontsize": SMALL,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.4,
    "legend.borderaxespad": 0.1,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "hatch.linewidth": 0.5,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 6),  # so that wavenumbers such as 12000 are written in full
    "text.parse_math": False,  # a dollar sign in a user's text is a dollar sign
    "agg.path.chunksize": 10_000,
    "pdf.fonttype": 42,  # TrueType
    "svg.hashsalt": "calibrant",  # or its ids would be random
}
_UNDATED: Any = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def picture_file(spec: Spec, kind: str) -> bytes:
    """The content of a pdf, svg, png or tiff file. A user's own matplotlib settings are ignored."""
    traces = [trace for trace in traces_of(spec) if trace.get("visible") != "legendonly"]
    if unknown := sorted({trace["type"] for trace in traces} - set(DRAWN)):
        raise CannotDrawError(Message("a trace of the type {types}", types=joined(unknown, COMMAS)))
    if spec["layout"].get("images") or spec["layout"].get("barnorm"):
        raise CannotDrawError(Message("images or barnorm in its layout"))
    with matplotlib.style.context(
        ["default", _STYLE, {"font.family": [font.name for font in fonts_for("")]}]
    ):
        figure = Figure((WIDTH, 2.7), dpi=150, layout="constrained")
        FigureCanvasAgg(figure)
        panels = Panels(figure, spec["layout"], traces)
        drawn = Traces(panels, traces)
        drawn.draw()
        draw_shapes(panels)
        panels.finish()
        at_top = draw_annotations(panels)

        texts = figure.findobj(Text)
        words = "".join([*(text.get_text() for text in texts), *(label for _, label in drawn.legend)])
        with families_for(words, truetype=kind == "pdf") as families:
            mpl.rcParams["font.family"] = families
            for text in texts:
                text.set_fontfamily(families)
            figure.set_figheight(2.7 + 0.75 * (panels.n_rows - 1))
            _add_legend(figure, drawn.legend)
            _fit_names(figure, panels)
            for text in at_top:
                make_room_for(text)
            if at_top:
                _lay_out(figure)
            figure.set_layout_engine(None)  # or saving would lay it out and draw it once more
            return _saved(figure, kind)


def _add_legend(figure: Any, entries: list[tuple[Any, str]]) -> None:
    """Put the legend above the panels, where it covers no data, in as many columns as fit."""
    handles = [handle for handle, _ in entries]
    labels = [textwrap.fill(label, 55) for _, label in entries]
    for n_columns in range(min(len(entries), 4), 0, -1):
        legend = figure.legend(handles, labels, loc="outside upper center", ncols=n_columns)
        box = legend.get_window_extent()
        if box.width < _MAX_LEGEND_WIDTH * figure.bbox.width or n_columns == 1:
            figure.set_figheight(figure.get_figheight() + box.height / figure.dpi)
            return
        legend.remove()


def _fit_names(figure: Any, panels: Panels) -> None:
    """Make the figure high enough for its tick labels, and rotate the x labels if they would overlap."""
    extra = 0.0
    for axes in panels.axes.values():
        heights = [label.get_window_extent().height for label in axes.get_yticklabels()]
        extra = max(extra, 1.15 * max(heights, default=0) * len(heights) / figure.dpi - 2.1)
    figure.set_figheight(min(figure.get_figheight() + extra, 9))
    _lay_out(figure)
    for axes in panels.axes.values():
        boxes = [label.get_window_extent() for label in axes.get_xticklabels() if label.get_text()]
        if any(first.padded(1).overlaps(second) for first, second in itertools.pairwise(boxes)):
            axes.tick_params("x", labelrotation=90)
            figure.set_figheight(figure.get_figheight() + max(box.width for box in boxes) / figure.dpi)
            _lay_out(figure)


def _lay_out(figure: Any) -> None:
    figure.get_layout_engine().execute(figure)


def _saved(figure: Any, kind: str) -> bytes:
    file = io.BytesIO()
    if kind != "tiff":
        figure.savefig(file, format=kind, dpi=DPI, metadata=_UNDATED[kind])
        return file.getvalue()
    from PIL import Image, TiffImagePlugin

    # Publishers refuse a TIFF with transparency, which matplotlib's own has.
    figure.set_dpi(DPI)
    figure.canvas.draw()
    pixels = Image.frombytes("RGBA", figure.canvas.get_width_height(), bytes(figure.canvas.buffer_rgba()))
    pixels.convert("RGB").save(file, "TIFF", compression="tiff_lzw", dpi=(DPI, DPI))
    # The byte that pads the pixels to an even length is left as it was in memory, so it differs between runs.
    content = bytearray(file.getvalue())
    tags = TiffImagePlugin.TiffImageFile(io.BytesIO(file.getvalue())).tag_v2
    end = tags[TiffImagePlugin.STRIPOFFSETS][-1] + tags[TiffImagePlugin.STRIPBYTECOUNTS][-1]
    if end % 2 and end < len(content):
        content[end] = 0
    return bytes(content)
