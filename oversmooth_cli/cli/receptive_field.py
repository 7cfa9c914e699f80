"""`osm receptive-field`."""

from pathlib import Path
from typing import Annotated

from oversmooth_cli.cli.common import Common, command, option
from oversmooth_cli.cli.measure import (
    AdjacencyValues,
    KeepFeatures,
    Layers,
    Model,
    ModelArgs,
    NormalizeFeatures,
    said_scaling,
)
from oversmooth_cli.report import Report

FIELD = "Field"


@command(
    "osm receptive-field --graph cora",
    "osm receptive-field --graph edges.csv --features x.csv --labels y.csv",
    "osm receptive-field --checkpoint checkpoint.pt --plot field.png",
    "osm receptive-field --graph cora --checkpoint weights.pt --model net.py:Net",
    "osm receptive-field --graph karate --node 33 --depth 3",
)
def receptive_field(
    common: Common,
    depth: Annotated[
        int | None,
        option(
            metavar="HOPS",
            help="How far to look. Default: 6. A model's influence is followed to its end.",
            panel=FIELD,
        ),
    ] = None,
    width: Annotated[
        int | None,
        option(
            metavar="N",
            help="Say at which hop the field outgrows this width. Default: the model's, or 32.",
            panel=FIELD,
        ),
    ] = None,
    samples: Annotated[
        str | None,
        option(
            metavar="N|all",
            help="Nodes for the structure and influence. By default all, or as many as are quick.",
            panel=FIELD,
        ),
    ] = None,
    node: Annotated[
        str | None, option(metavar="NAME", help="Inspect this node alone.", panel=FIELD)
    ] = None,
    split: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="The split whose test labels the probes must not see: public, random, folds, a "
            "file, or none to use every label. By default as in osm train.",
            panel=FIELD,
        ),
    ] = None,
    checkpoint: Annotated[
        Path | None,
        option(
            metavar="FILE",
            help="Also measure this model's influence: a checkpoint of osm train, or your own "
            "weights with --model.",
            panel="Model",
        ),
    ] = None,
    model: Model = None,
    model_arg: ModelArgs = None,
    layers: Layers = None,
    adjacency: AdjacencyValues = None,
    normalize_features: NormalizeFeatures = False,
    keep_features: KeepFeatures = False,
) -> Report:
    """Show how far a node sees, a task needs and a model looks, and advise a depth."""
    from oversmooth_cli.workflows.receptive_field import receptive_field as workflow

    return workflow(
        common.graph,
        features=common.features,
        labels=common.labels,
        data_dir=common.data_dir,
        depth=depth,
        width=width,
        samples=samples,
        node=node,
        split=split,
        checkpoint=checkpoint,
        model=model,
        model_args=model_arg,
        layers=layers,
        adjacency=adjacency,
        normalize_features=said_scaling(normalize_features, keep_features),
        seed=common.seed,
        device=common.device,
        figures=common.wants_figures,
    )
