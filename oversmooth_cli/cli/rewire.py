"""`osm rewire`."""

from pathlib import Path
from typing import Annotated

from oversmooth_cli.cli.common import Common, command, option
from oversmooth_cli.registry import canonical
from oversmooth_cli.report import Report
from oversmooth_cli.rewiring import METHODS

DIAGNOSIS, REWIRING = "Bottlenecks", "Rewiring"


@command(
    "osm rewire --graph cora",
    "osm rewire --graph edges.csv --curvature ollivier --top all --format csv",
    "osm rewire --graph karate --method sdrf:steps=10 --plot karate.png",
    "osm rewire --graph cora --method fosr:edges=50 --out rewired.npz",
)
def rewire(
    common: Common,
    curvature: Annotated[
        list[str] | None,
        option(
            metavar="NAME",
            help="balanced-forman (the default), ollivier:alpha=0.5 or resistance. Repeatable; "
            "the first orders the edges.",
            panel=DIAGNOSIS,
            autocompletion=lambda: ["balanced-forman", "ollivier", "resistance"],
        ),
    ] = None,
    top: Annotated[
        str, option(metavar="N|all", help="How many edges to list.", panel=DIAGNOSIS)
    ] = "10",
    method: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="sdrf:steps=N, borf:batches=N,add=N,remove=N, fosr:edges=N, gtr:edges=N, "
            "digl:k=N, egp, virtual-node or fully-adjacent. Options default to the graph's size.",
            panel=REWIRING,
            autocompletion=lambda: [canonical(name) for name in METHODS.names()],
        ),
    ] = None,
    out: Annotated[
        Path | None,
        option(
            metavar="FILE",
            help="Write the graph as .npz or .pt, which keep everything, .graphml, .csv or .tsv.",
            panel=REWIRING,
        ),
    ] = None,
) -> Report:
    """Find a graph's bottlenecks, and widen them.

    Lists the tightest edges and how well the graph is connected; with --method, before and after.
    """
    from oversmooth_cli.workflows.rewire import rewire as run

    return run(
        common.graph,
        curvature=curvature,
        top=top,
        method=method,
        out=out,
        features=common.features,
        labels=common.labels,
        data_dir=common.data_dir,
        seed=common.seed,
        figures=common.wants_figures,
    )
