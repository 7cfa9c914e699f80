"""One self-contained page, and the part of it that a notebook shows."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from oversmooth_cli.figures import Figure
from oversmooth_cli.formats import view
from oversmooth_cli.formats.text import printable, split_code
from oversmooth_cli.report import Report

# A page scrolls, so it can show far more layers than a terminal.
PAGE_STEPS = 300


def render(report: Report, table: str | None = None) -> str:
    return _fill("page.html", report, view.table_views(report, table, PAGE_STEPS, wide=True))


def fragment(report: Report) -> str:
    return _fill("report.html", report, view.table_views(report, None))


def _fill(template: str, report: Report, tables: list[view.TableView]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"printable": printable, "split_code": split_code, "image": _image}
    page = environment.get_template(template)
    return page.render(title=view.title(report), report=report, tables=tables, view=view)


def _image(figure: Figure) -> str:
    from oversmooth_cli.formats.plot import image_bytes

    drawing = image_bytes([figure], "svg", titled=False)
    return "data:image/svg+xml;base64," + base64.b64encode(drawing).decode()
