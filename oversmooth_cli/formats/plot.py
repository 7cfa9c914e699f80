"""A report's figures as one PNG, SVG or PDF."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.figure
from matplotlib.text import Annotation

from oversmooth_cli.errors import InputError
from oversmooth_cli.figures import Drawing, Figure, Points
from oversmooth_cli.files import atomic_write
from oversmooth_cli.formats import plot_format
from oversmooth_cli.formats.panels import draw_panel, frame_points
from oversmooth_cli.formats.text import printable

PANEL_WIDTH, PANEL_HEIGHT, TITLE_HEIGHT = 3.3, 2.7, 0.35  # inches; a paper's column is 3.3 wide
MOST_COLUMNS = 4
CHARACTERS_PER_INCH = 13

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "grid.color": "#e6e6e6",
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "osm",  # with no date in the metadata, the same run gives the same bytes
    "text.parse_math": False,  # a `$` in a user's name is a dollar sign
    "text.usetex": False,
}
_NO_DATE = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def save_plot(figures: Sequence[Figure], path: Path, number: int | None = None) -> None:
    kind = plot_format(path)
    if not any(figure.panels for figure in figures):
        raise InputError(
            f"This report has no figure to draw to {path}. In Python, pass figures=True."
        )
    if number is not None:
        if not 1 <= number <= len(figures):
            titles = "; ".join(f"{n}, {figure.title}" for n, figure in enumerate(figures, 1))
            raise InputError(f"There is no figure {number}. Choose from: {titles}.")
        figures = figures[number - 1 : number]
    image = image_bytes(figures, kind)
    with atomic_write(path) as stream:
        stream.write(image)


def image_bytes(figures: Sequence[Figure], kind: str, titled: bool = True) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        draw(figures, titled).savefig(image, format=kind, metadata=_NO_DATE[kind])
    return image.getvalue()


def draw(figures: Sequence[Figure], titled: bool = True) -> matplotlib.figure.Figure:
    """The figures one under another, each a grid of its panels."""
    figures = [figure for figure in figures if figure.panels]
    shapes = [_grid_shape(len(figure.panels)) for figure in figures]
    sizes = [_size(figure, *shape) for figure, shape in zip(figures, shapes, strict=True)]
    width = max(width for width, _ in sizes)
    headings = [TITLE_HEIGHT * (1.5 if figure.caption else 1) * titled for figure in figures]
    heights = [height + heading for (_, height), heading in zip(sizes, headings, strict=True)]
    canvas = matplotlib.figure.Figure(figsize=(width, sum(heights)), layout="constrained")
    room = round(width * CHARACTERS_PER_INCH)
    areas = canvas.subfigures(len(figures), height_ratios=heights, squeeze=False)[:, 0]
    for area, figure, shape in zip(areas, figures, shapes, strict=True):
        if titled:
            _entitle(area, figure, room)
        # The frame of a cloud never shrinks: on axes of its own, a collapsed one would look alive.
        clouds = []
        for number, panel in enumerate(figure.panels, 1):
            axes = area.add_subplot(*shape, number)
            draw_panel(axes, panel)
            if isinstance(panel, Points):
                clouds.append(panel)
                frame_points(axes, clouds)
        _share_legend(area, room)
    return canvas


def _entitle(area: matplotlib.figure.SubFigure, figure: Figure, room: int) -> None:
    """The caption hangs under the title, in blank lines for which the layout leaves room."""
    caption = textwrap.wrap(printable(figure.caption), room)
    heading = printable(figure.title) + "\n" * len(caption)
    title = area.suptitle(heading, fontweight="bold", wrap=True)
    if caption:
        text = Annotation("\n".join(caption), (0.5, 0), xycoords=title, ha="center", va="bottom")
        text.set(color="#555555", size=8.5, in_layout=False)
        area.add_artist(text)


def _share_legend(area: matplotlib.figure.SubFigure, room: int) -> None:
    """Panels with the same legend get one between them."""
    legends = [legend for axes in area.axes if (legend := axes.get_legend())]
    listings = {tuple(text.get_text() for text in legend.get_texts()) for legend in legends}
    if len(legends) < 2 or len(listings) > 1:
        return
    for legend in legends:
        legend.remove()
    labels = listings.pop()
    handles: list[Any] = legends[0].legend_handles
    abreast = max(1, room // (max(map(len, labels)) + 7))
    area.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), abreast))


def _size(figure: Figure, rows: int, columns: int) -> tuple[float, float]:
    """A panel that stands alone gets more room, and the drawing of a graph gets the most."""
    has_drawing = any(isinstance(panel, Drawing) for panel in figure.panels)
    wider, taller = (2, 2) if has_drawing else (1.6, 1.2) if columns == 1 else (1, 1)
    if any(isinstance(panel, Points) for panel in figure.panels):
        taller *= 1.2  # square, with a legend beneath
    return columns * PANEL_WIDTH * wider, rows * PANEL_HEIGHT * taller


def _grid_shape(panels: int) -> tuple[int, int]:
    rows = math.ceil(panels / MOST_COLUMNS)
    return rows, math.ceil(panels / rows)
