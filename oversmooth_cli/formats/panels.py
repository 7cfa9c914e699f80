"""Each kind of panel, on matplotlib axes. No two things differ by colour alone where it can be
helped, and the colours are those of Okabe and Ito, which colour-blind readers tell apart."""

import textwrap
from functools import singledispatch
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps, colors, ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.legend import Legend

from oversmooth_cli.figures import Drawing, Histogram, Lines, Numbers, Panel, Points
from oversmooth_cli.formats.text import printable
from oversmooth_cli.report import Noise

BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, "#56b4e9", "#000000")
GREY = "#999999"
# The lengths of these share no factor with the palette's, so that a style repeats only late.
MARKERS = "os^DvP"
DASHES = ("-", "--", "-.", ":")
MOST_MARKED_POINTS = 17
MOST_LEGEND_ENTRIES_INSIDE = 4
MOST_NAMED_CLASSES = 20
# Beyond this many marks a vector file is slow to open, so they are embedded as an image.
MOST_VECTOR_MARKS = 1000
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def draw_panel(axes: Axes, panel: Panel) -> None:
    axes.set_title(textwrap.fill(printable(panel.title), 44))
    _draw(panel, axes)


def frame_points(axes: Axes, clouds: list[Points]) -> None:
    """A square around the origin, for the last of `clouds`, in which the bulk of each fits."""
    distances = [np.abs(np.nan_to_num(_floats(cloud.positions))).max(axis=1) for cloud in clouds]
    reach = 1.08 * max(np.quantile(each, 0.98, method="higher") for each in distances) or 1
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    if beyond := np.count_nonzero(distances[-1] > reach):
        axes.set_xlabel(f"{beyond} beyond the frame", size=7, color="#666666")


@singledispatch
def _draw(panel: Any, axes: Axes) -> None:
    raise TypeError(f"not a panel: {panel!r}")


@_draw.register
def _lines(panel: Lines, axes: Axes) -> None:
    ramp = colormaps["viridis"](np.linspace(0, 0.9, len(panel.series)))
    heights = np.concatenate([[], *(_floats(series.y) for series in panel.series)])
    is_log = panel.log_y and bool((heights > 0).any())
    for number, series in enumerate(panel.series):
        x, y = _floats(series.x), _heights(series.y, is_log)
        colour = ramp[number] if panel.graded else PALETTE[number % len(PALETTE)]
        is_marked = np.isfinite(y).sum() <= (1 if panel.graded else MOST_MARKED_POINTS)
        axes.plot(
            x,
            y,
            color=colour,
            linestyle="-" if panel.graded else DASHES[number % len(DASHES)],
            marker=MARKERS[number % len(MARKERS)] if is_marked else "",
            markersize=3.5,
        )
        if series.low is not None and series.high is not None:
            low, high = _heights(series.low, is_log), _heights(series.high, is_log)
            axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    y_label = "" if panel.y_label == panel.title else panel.y_label
    axes.set(xlabel=printable(panel.x_label), ylabel=printable(y_label))
    axes.grid(axis="y")
    axes.set_axisbelow(True)
    _tick_x(axes, panel)
    if is_log:
        _tick_decades(axes)
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    if not np.isfinite(heights).any():
        axes.text(0.5, 0.5, "undefined", ha="center", color=GREY, transform=axes.transAxes)
    if len(panel.series) > 1:
        _legend(axes, list(axes.lines), [series.label for series in panel.series])


@_draw.register
def _points(panel: Points, axes: Axes) -> None:
    positions = _floats(panel.positions)
    classes = np.zeros(len(positions), int) if panel.classes is None else np.asarray(panel.classes)
    # In several rounds, so that the last class does not hide the others.
    rounds = 5 if len(positions) > 200 else 1
    marks = {}
    for first, label in product(range(rounds), np.unique(classes)):
        x, y = positions[classes == label][first::rounds].T
        marks[label] = axes.scatter(
            x,
            y,
            s=_dot_area(len(positions)),
            color=GREY if label < 0 else PALETTE[label % len(PALETTE)],
            marker="." if label < 0 else MARKERS[label % len(MARKERS)],
            alpha=0.8,
            linewidths=0,
            rasterized=len(positions) > MOST_VECTOR_MARKS,
        )
    axes.locator_params(nbins=4)
    axes.tick_params(labelsize=7.5)
    if 1 < len(marks) <= MOST_NAMED_CLASSES:
        legend = _legend(axes, list(marks.values()), [_class_name(panel, each) for each in marks])
        for handle in legend.legend_handles:
            handle.set_sizes([24])  # type: ignore[union-attr]


def _class_name(panel: Points, label: int) -> str:
    if label < 0:
        return "unlabelled"
    return panel.class_names[label] if panel.class_names else f"class {label}"


@_draw.register
def _histogram(panel: Histogram, axes: Axes) -> None:
    samples = [values[np.isfinite(values)] for values in map(_floats, panel.samples.values())]
    # Rounded, because values that differ in their last bits leave no room for bins between them.
    samples = [values.astype(np.float32).astype(float) for values in samples]
    bins = np.histogram_bin_edges(np.concatenate([[], *samples]), bins=40)
    outlines = []
    for number, values in enumerate(samples):
        counts, colour = np.histogram(values, bins)[0], PALETTE[number % len(PALETTE)]
        axes.stairs(counts, bins, fill=True, color=colour, alpha=0.25)
        dashes = DASHES[number % len(DASHES)]
        outlines.append(axes.stairs(counts, bins, color=colour, linestyle=dashes, linewidth=1.2))
    axes.set(xlabel=printable(panel.x_label), ylabel="count")
    axes.yaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True))
    if len(samples) > 1:
        _legend(axes, outlines, list(panel.samples))


@_draw.register
def _drawing(panel: Drawing, axes: Axes) -> None:
    positions, values = _floats(panel.positions), _floats(panel.values)
    thickness = float(np.clip(14 / np.sqrt(len(values) + 1), 0.35, 1.6))
    is_large = len(values) > MOST_VECTOR_MARKS

    def add_edges(edges: Numbers, **style: Any) -> LineCollection:
        ends = positions[np.asarray(edges, dtype=np.int64).reshape(2, -1).T]
        lines = LineCollection(list(ends), rasterized=is_large, **style)
        axes.add_collection(lines)
        return lines

    # The bottlenecks are drawn last, on top: negative curvature, or high resistance.
    order = np.argsort(-values if (values < 0).any() else values)
    coloured = add_edges(np.asarray(panel.edges)[:, order], linewidths=thickness, **_scale(values))
    coloured.set_array(values[order])
    axes.figure.colorbar(coloured, ax=axes, label=printable(panel.value_label), shrink=0.6)
    # The gaps are white, or the coloured edge beneath would show through a removed one.
    edits = {
        label: add_edges(
            edges, colors=colour, linestyles=dashes, gapcolor="white", linewidths=max(thickness, 1)
        )
        for label, edges, colour, dashes in (
            ("added", panel.added, GREEN, "--"),
            ("removed", panel.removed, "#000000", ":"),
        )
        if edges is not None and np.size(edges)
    }
    area = min(30, 1500 / len(positions))
    x, y = positions.T
    axes.scatter(x, y, s=area, color="#444444", linewidths=0, zorder=3, rasterized=is_large)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    if edits:
        axes.legend(edits.values(), edits, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)


def _scale(values: np.ndarray) -> dict[str, Any]:
    """Values of both signs diverge from grey at zero; white would hide the flat edges."""
    finite = values[np.isfinite(values)]
    if not (finite < 0).any():
        return {"cmap": colors.LinearSegmentedColormap.from_list("size", ["#cccccc", BLUE])}
    if not (finite > 0).any() and finite.min() < finite.max():
        return {"cmap": colors.LinearSegmentedColormap.from_list("depth", [VERMILION, "#cccccc"])}
    diverging = colors.LinearSegmentedColormap.from_list("curvature", [VERMILION, "#cccccc", BLUE])
    return {"cmap": diverging, "norm": colors.CenteredNorm(0, np.abs(finite).max())}


def _floats(numbers: Numbers) -> np.ndarray:
    """Noise leaves a gap too: drawn, it would look like a level at which a curve settles."""
    if isinstance(numbers, list | tuple):
        numbers = [None if isinstance(number, Noise) else number for number in numbers]
    values = np.array(numbers, dtype=float)
    return np.where(np.isfinite(values), values, np.nan)


def _heights(numbers: Numbers, is_log: bool) -> np.ndarray:
    """Exponents on a plain axis: matplotlib's log axis overflows for values near 1e±300."""
    values = _floats(numbers)
    return np.log10(np.where(values > 0, values, np.nan)) if is_log else values


def _tick_decades(axes: Axes) -> None:
    low, high = axes.get_ylim()
    if high - low >= 3.5:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda y, _: f"10{str(round(y)).translate(_SUPERSCRIPT)}")
        return
    if high - low < 0.02:
        low, high = low - 0.01, high + 0.01
        axes.set_ylim(low, high)
    unit = np.floor(low)
    if high - low < 0.8:
        steps = ticker.MaxNLocator(5).tick_values(10 ** (low - unit), 10 ** (high - unit))
    else:
        leading = (1, 2, 5) if high - low < 2 else (1, 3)
        steps = [digit * 10**power for power in range(5) for digit in leading]
    ticks = [y for y in np.log10(np.clip(steps, 1e-3, None)) + unit if low <= y <= high]
    axes.set_yticks(ticks, [f"{10**y:.6g}" for y in ticks])


def _tick_x(axes: Axes, panel: Lines) -> None:
    x = np.unique(np.concatenate([[], *(_floats(series.x) for series in panel.series)]))
    # The axis spans the gaps too, so that a curve that ends early is seen to.
    axes.update_datalim(np.stack([x, x], axis=1), updatey=False)
    if panel.log_x and (x > 0).any():
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
        if len(x) <= 10:
            axes.set_xticks(x[x > 0])
            axes.set_xticks([], minor=True)
    elif (x == np.round(x)).all():
        axes.xaxis.set_major_locator(
            ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 4, 5, 10])
        )


def _legend(axes: Axes, handles: list[Any], labels: list[str]) -> Legend:
    outside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    place = outside if len(labels) > MOST_LEGEND_ENTRIES_INSIDE else {}
    return axes.legend(handles, list(map(printable, labels)), **place)


def _dot_area(count: int) -> float:
    return float(np.clip(300 / np.sqrt(count + 1), 1.5, 36))
