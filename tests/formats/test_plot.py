import numpy as np
import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.figures import Drawing, Figure, Histogram, Lines, Points, Series
from oversmooth_cli.formats.plot import draw, image_bytes
from oversmooth_cli.report import Noise

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_each_kind_of_file(report, figures, tmp_path, name, start):
    report.figures = figures
    report.plot(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_the_same_figure_gives_the_same_bytes(figures):
    assert image_bytes(figures[:1], "svg") == image_bytes(figures[:1], "svg")


def test_no_figure_or_an_unknown_kind_is_refused(report, tmp_path):
    with pytest.raises(InputError, match="figures=True"):
        report.plot(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"\.png, \.svg or \.pdf"):
        report.plot(tmp_path / "a.jpg")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ends", [(1e-300, 1e300), (1084.7, 1.6), (24, 1.5), (0.31, 0.3), (2, 2)])
def test_a_log_axis_is_labelled_with_the_true_values(ends):
    panel = Lines("", "", "", [Series("", [0, 1], ends)], log_y=True)
    canvas = draw([Figure("", [panel])])
    canvas.draw_without_rendering()
    axes = canvas.axes[0]
    assert axes.lines[0].get_ydata() == pytest.approx(np.log10(ends))
    assert len(axes.get_yticks()) >= 2
    digits = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
    for height, label in zip(axes.get_yticks(), axes.get_yticklabels(), strict=True):
        text = label.get_text()
        exponent = np.log10(float(text)) if text.isascii() else int(text[2:].translate(digits))
        assert exponent == pytest.approx(height, abs=1e-3)


def test_many_curves_all_look_different_and_share_one_legend():
    curves = [Series(f"model {n}", [1, 2], [n, n]) for n in range(24)]
    canvas = draw([Figure("", [Lines("", "", "", curves)] * 2)])
    styles = {(line.get_color(), line.get_linestyle()) for line in canvas.axes[0].lines}
    assert len(styles) == 24
    assert [axes.get_legend() for axes in canvas.axes] == [None, None]
    assert [text.get_text() for text in canvas.subfigs[0].legends[0].get_texts()] == [
        curve.label for curve in curves
    ]


def test_a_collapsed_cloud_is_not_magnified():
    cloud = np.random.default_rng(0).normal(size=(30, 2))
    first, collapsed = draw([Figure("", [Points("", cloud), Points("", cloud * 1e-6)])]).axes
    assert collapsed.get_xlim() == first.get_xlim()


def test_classes_are_named_once_for_all_clouds():
    cloud = Points("", np.eye(3, 2), [1, -1, 0], ("Mr. Hi", "Officer"))
    (legend,) = draw([Figure("", [cloud, cloud])]).subfigs[0].legends
    assert [text.get_text() for text in legend.get_texts()] == ["unlabelled", "Mr. Hi", "Officer"]


def test_noise_is_not_drawn_as_a_level():
    panel = Lines("", "", "", [Series("", [0, 1, 2], [1.0, 0.1, Noise(1e-17)])], log_y=True)
    heights = draw([Figure("", [panel])]).axes[0].lines[0].get_ydata()
    assert heights == pytest.approx([0, -1, np.nan], nan_ok=True)


def test_a_caption_lies_between_the_title_and_the_panels(report):
    report.figures = [Figure("Title", [Lines("Panel", "", "", [])], "Bands span the seeds. " * 6)]
    canvas = draw(report.figures)
    canvas.draw_without_rendering()
    caption = canvas.subfigs[0].artists[0].get_window_extent()
    assert canvas.axes[0].title.get_window_extent().y1 <= caption.y0
    assert 0 < caption.x0 < caption.x1 < canvas.bbox.x1
    assert "Bands span the seeds." in report.render("html")


def test_degenerate_data_and_users_text_still_draw():
    nothing = [None, np.nan, np.inf]
    panels = [
        Lines("$\\nosuch$ 東京 \x1b", "x", "y", [Series("a", [0, 1, 2], nothing)], log_y=True),
        Lines("zeros", "x", "y", [Series("a", [0, 1], [0, 0])], log_x=True, log_y=True),
        Lines("no series", "x", "y", []),
        Points("one place", np.ones((5, 2))),
        Histogram("one value", "x", {"a": [1.0, 1.0 + 1e-16, 1.0 + 3e-16], "b": []}),
        Drawing("no edges", np.zeros((1, 2)), np.zeros((2, 0)), [], "x"),
    ]
    assert image_bytes([Figure("$", panels)], "svg").count(b'<g id="axes_') == 7
