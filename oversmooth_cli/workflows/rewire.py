"""`osm rewire`: find a graph's bottlenecks and, given a method, widen them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oversmooth_cli.curvature.label_mixing import label_mixing
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.writers import output_suffix, write_graph
from oversmooth_cli.outputs import check_outputs
from oversmooth_cli.registry import Count, canonical, convert
from oversmooth_cli.report import Report
from oversmooth_cli.rewiring.apply import parse_method
from oversmooth_cli.rewiring.survey import compare, parse_measures, survey
from oversmooth_cli.workflows import rewire_tables, rewire_words


def rewire(
    graph: Any = None,
    *,
    curvature: str | Sequence[str] | None = None,
    top: int | str = 10,
    method: str | None = None,
    out: str | Path | None = None,
    features: Any = None,
    labels: Any = None,
    data_dir: str | Path | None = None,
    seed: int = 0,
    figures: bool = False,
) -> Report:
    """Report the `top` tightest edges by the first `curvature`, and how well `graph` is connected.

    With a `method`, report the rewired graph beside it. `out` receives the resulting graph.
    """
    if graph is None:
        raise InputError("Name a graph, as in `osm rewire --graph karate`.")
    specs = [curvature] if isinstance(curvature, str) else list(curvature or ["balanced-forman"])
    measures = parse_measures(specs)
    count = _parse_top(top)
    rewiring = None if method is None else parse_method(method)
    convert("seed", str(seed), Count)
    if out is not None:
        output_suffix(out)
        inputs = {"graph": graph, "features": features, "labels": labels, "data_dir": data_dir}
        check_outputs(inputs | {"out": out})

    given = load_graph(graph, features=features, labels=labels, data_dir=data_dir, seed=seed)
    result = rewiring(given, seed) if rewiring else given
    before = survey(given, measures, seed)
    change = compare(before, result, measures, seed) if rewiring else None
    mixing = None
    if given.task == "node" and given.labels is not None:
        mixing = label_mixing(before.adjacency, before.ranking.ease, given.labels, seed)

    settings = {"graph": given.name, "curvature": specs, "top": count or "all", "method": method}
    files = {"features": features, "labels": labels, "out": out}
    settings |= {key: str(path) for key, path in files.items() if isinstance(path, str | Path)}
    settings["seed"] = seed
    report = Report(
        command="rewire",
        settings=settings,
        summary=rewire_tables.summary(before, change, mixing),
        tables=rewire_tables.tables(before, change, count),
        notes=[*result.notes, *rewire_words.notes(before, change)],
        conclusion=rewire_words.conclusion(before, change, mixing, method),
    )
    if isinstance(graph, str | Path):
        report.conclusion += rewire_words.next_command(
            before, change, settings | {"data-dir": data_dir}
        )
    if out is not None:
        report.notes += write_graph(result, out, change.added if change else None)
    if figures:
        from oversmooth_cli.rewiring.pictures import rewiring_figures

        report.figures = rewiring_figures(before, change)
    return report


def _parse_top(top: int | str) -> int | None:
    text = canonical(str(top))
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"--top is {top!r}. Give a number of edges from 1, or all.")
    return None if text == "all" else int(text)
