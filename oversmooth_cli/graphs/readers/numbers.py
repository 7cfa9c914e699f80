"""Numbers as spreadsheets spell them, with decimal commas and grouped thousands."""

import re
from typing import Any

import pyarrow.compute as pc

from oversmooth_cli.graphs.readers.layout import NUMBER

_DECIMAL_COMMA = r"[-+]?(0,\d+|[\d.]*,(\d{1,2}|\d{4,})|(\d{4,}|[\d.]+\.\d{3}),\d+)([eE][-+]?\d+)?"


def guess_decimal(rows: list[list[str]], delimiter: str) -> str | None:
    cells = [cell.strip() for row in rows for cell in row if "," in cell]
    pattern = NUMBER if delimiter == ";" else _DECIMAL_COMMA
    if any(re.fullmatch(f"{pattern}|{_DECIMAL_COMMA}", cell) for cell in cells):
        return "comma"
    return "point" if any(re.fullmatch(r"[-+]?[\d,]+\.\d+", cell) for cell in cells) else None


def commas_may_group(cells: Any) -> bool:
    return _any_match(cells, r"^[-+]?\d+(,\d{3})+$")


def points_may_group(cells: Any) -> bool:
    """Whether there are points, and all of them stand as in 1.250."""
    pointed = cells.filter(pc.match_substring(cells, "."))
    return bool(pc.all(pc.match_substring_regex(pointed, r"^\D?[1-9]\d{0,2}(\.\d{3})+$")).as_py())


def plain_spelling(cells: Any, decimal: str | None) -> Any:
    """Arrow's column of text, with its numbers as Python writes them."""
    cells = pc.replace_substring(pc.utf8_lower(cells), "−", "-")
    if decimal is None and _any_match(cells, f"^({_DECIMAL_COMMA})$"):
        decimal = "comma"
    if decimal == "comma" and not _any_match(cells, ",") and not points_may_group(cells):
        decimal = "point"  # A column pasted in from elsewhere.
    group, point = (r"\.", ",") if decimal == "comma" else (",", r"\.")
    group = f"[{group} '\xa0\u202f]"
    pattern = rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d*)?$"
    is_grouped = pc.match_substring_regex(cells, pattern)
    cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, group, ""), cells)
    if decimal == "comma":
        cells = pc.replace_substring(cells, ",", ".")
    for word, digit in (("true", "1"), ("false", "0")):
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    return cells


def _any_match(cells: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
