"""`osm measure`."""

from pathlib import Path
from typing import Annotated

import typer

from oversmooth_cli.cli.common import Common, command, option
from oversmooth_cli.report import Report

OWN_MODEL = "Your own model"

Model = Annotated[
    str | None,
    option(
        metavar="SPEC",
        help="The class that the weights belong to, or a function that builds it: FILE.py:NAME "
        "or package.module:NAME.",
        panel=OWN_MODEL,
    ),
]
ModelArgs = Annotated[
    list[str] | None,
    option(
        "--model-arg",
        metavar="KEY=VALUE",
        help="An argument of its constructor. Input and output sizes come from the graph. "
        "Repeatable.",
        panel=OWN_MODEL,
    ),
]
Layers = Annotated[
    str | None,
    option(
        metavar="NAMES",
        help="Read these modules' outputs in place of the states that are found: a comma list, "
        "such as 'blocks.*' or conv2:input,head:input.",
        panel=OWN_MODEL,
    ),
]
AdjacencyValues = Annotated[
    str | None,
    option(
        metavar="KIND",
        help="The matrix for a forward(x, adj): raw or mean, or dad or da with self-loops.",
        panel=OWN_MODEL,
    ),
]
NormalizeFeatures = Annotated[
    bool,
    option(
        "--normalize-features",
        metavar="",
        help="It was trained with each row of features divided by its sum. "
        "--no-normalize-features says that it was not.",
        panel=OWN_MODEL,
    ),
]
# An option of its own, since a second column of flags leaves the help no room.
KeepFeatures = Annotated[bool, typer.Option("--no-normalize-features", hidden=True)]


def said_scaling(normalize: bool, keep: bool) -> bool | None:
    return normalize if normalize != keep else None


@command(
    "osm measure checkpoint.pt",
    "osm measure weights.pt --model net.py:Net --model-arg hidden=64 --graph cora",
    "osm measure embeddings.npz --graph edges.csv --metrics all",
    "osm measure checkpoint.pt --fail-on any --junit osm.xml",
)
def measure(
    common: Common,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A checkpoint of osm train, your own model's weights, or saved embeddings.",
        ),
    ],
    model: Model = None,
    model_arg: ModelArgs = None,
    layers: Layers = None,
    adjacency: AdjacencyValues = None,
    normalize_features: NormalizeFeatures = False,
    keep_features: KeepFeatures = False,
    split: Annotated[
        str | None,
        option(
            metavar="FILE",
            help="The split that it was trained on, if that is not the dataset's first.",
            panel=OWN_MODEL,
        ),
    ] = None,
    metrics: Annotated[
        str | None, option(metavar="NAMES", help="A comma list of metrics, or all.", panel="Output")
    ] = None,
) -> Report:
    """Diagnose a trained model, layer by layer.

    The state after each message-passing step is found by following the data through the model.
    """
    from oversmooth_cli.workflows.measure import measure as run

    return run(
        file,
        common.graph,
        metrics=metrics,
        split=split,
        layers=layers,
        adjacency=adjacency,
        normalize_features=said_scaling(normalize_features, keep_features),
        model_class=model,
        model_args=model_arg,
        features=common.features,
        labels=common.labels,
        data_dir=common.data_dir,
        seed=common.seed,
        device=common.device,
        figures=common.wants_figures,
    )
