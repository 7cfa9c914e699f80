"""`osm synthetic`."""

from typing import Annotated

from oversmooth_cli.cli.common import Common, command, option
from oversmooth_cli.report import Report

NETWORK, STUDY = "Network", "Study"


@command(
    "osm synthetic --weights large --act tanh",
    "osm synthetic --graph karate --operator taubin --plot karate.png",
    "osm synthetic --model gcnii --weights small --depth 1000",
    "osm synthetic --grid",
)
def synthetic(
    common: Common,
    weights: Annotated[
        str | None,
        option(
            metavar="KIND",
            help="identity (the default), small (0.1), large (1) or any standard deviation.",
            panel=NETWORK,
        ),
    ] = None,
    act: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="leaky-relu (the default, but for laplacian and taubin), tanh, relu, ...",
            panel=NETWORK,
        ),
    ] = None,
    operator: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="dad (the default), da, attention, laplacian or taubin.",
            panel=NETWORK,
        ),
    ] = None,
    model: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="Any model of osm train, such as gcnii:alpha=0.2, in place of --operator.",
            panel=NETWORK,
        ),
    ] = None,
    norm: Annotated[
        str, option(metavar="NAME", help="layernorm, batchnorm or pairnorm.", panel=NETWORK)
    ] = "none",
    residual: Annotated[
        bool, option("--residual", metavar="", help="Add a skip connection.", panel=NETWORK)
    ] = False,
    depth: Annotated[int, option(metavar="N", help="Message-passing steps.", panel=NETWORK)] = 200,
    width: Annotated[int, option(metavar="N", help="Columns of each state.", panel=NETWORK)] = 32,
    seeds: Annotated[
        int, option(metavar="N", help="Networks to draw; the table is their median.", panel=STUDY)
    ] = 10,
    metrics: Annotated[
        str | None, option(metavar="NAMES", help="A comma list of metrics, or all.", panel=STUDY)
    ] = None,
    grid: Annotated[
        bool, option("--grid", metavar="", help="Run the 12 cases of Zhang et al.", panel=STUDY)
    ] = False,
) -> Report:
    """See what depth does to an untrained network.

    Random states pass through its layers, on ba:n=10,m=2 unless --graph names another graph.
    """
    from oversmooth_cli.workflows.synthetic import synthetic as run

    return run(
        graph=common.graph,
        weights=weights,
        act=act,
        operator=operator,
        model=model,
        norm=norm,
        residual=residual,
        depth=depth,
        width=width,
        seeds=seeds,
        metrics=metrics,
        grid=grid,
        features=common.features,
        labels=common.labels,
        data_dir=common.data_dir,
        seed=common.seed,
        device=common.device,
        figures=common.wants_figures,
    )
