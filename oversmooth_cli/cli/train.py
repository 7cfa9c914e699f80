"""`osm train`."""

from pathlib import Path
from typing import Annotated, Any

from oversmooth_cli.cli.common import RUNNING, Common, command, option
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.errors import InputError
from oversmooth_cli.models import MODELS
from oversmooth_cli.models.activations import ACTIVATIONS
from oversmooth_cli.report import Report
from oversmooth_cli.rewiring import METHODS

GRID, NETWORK, TRAINING = "Grid", "Network", "Training"


def setting(name: str, metavar: str, help: str, panel: str) -> Any:
    """An option that is None unless given, so that a dataset's own set-up can fill it in."""
    default = getattr(TrainSettings, name)
    flag = f"--{name.replace('_', '-')}"
    if not metavar:
        # Long negations would be cut short in the help; `gcn:norm-last=false` does their work.
        flag += f"/--no-{name}" if "_" not in name else ""
        default = None
    shown = "" if default is None else f" Default: {default}."
    return option(flag, metavar=metavar, help=help + shown, panel=panel)


@command(
    "osm train --graph karate --depth 8",
    "osm train --graph cora --depth 24 --out checkpoint.pt",
    "osm train --graph cora --model gcn --model gcnii --depth 2,8,32 --seeds 3",
    "osm train --graph mutag --rewire none --rewire borf --folds all",
    "osm train --graph cora --model net.py:Net --depth 2,4,8 --run-dir runs",
)
def train(
    common: Common,
    model: Annotated[
        list[str] | None,
        option(
            metavar="NAME",
            help=f"{', '.join(MODELS.builtin_names())}, or your own as FILE.py:NAME. Options and "
            "settings may follow, as in gcnii:alpha=0.2,dropout=0.5. Repeatable. Default: gcn.",
            panel=GRID,
            autocompletion=lambda: MODELS.builtin_names(),
        ),
    ] = None,
    depth: Annotated[
        list[str] | None,
        setting("depth", "N,N,...", "Message-passing steps: one number or a list.", GRID),
    ] = None,
    rewire: Annotated[
        list[str] | None,
        option(
            metavar="METHOD",
            help=f"none, {', '.join(METHODS.builtin_names()).replace('_', '-')}. Repeatable.",
            panel=GRID,
        ),
    ] = None,
    seeds: Annotated[
        int,
        option(
            metavar="N",
            help="Runs of each cell, from --seed up; each takes the next fold. With --folds, "
            "runs of each fold.",
            panel=GRID,
        ),
    ] = 1,
    folds: Annotated[
        str | None,
        option(metavar="N|all", help="Train on each of the split's first N folds.", panel=GRID),
    ] = None,
    split: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="public, random (60/20/20), folds (ten, stratified) or a file. By default the "
            "dataset's own, or else random for nodes and folds for graphs.",
            panel=GRID,
        ),
    ] = None,
    model_arg: Annotated[
        list[str] | None,
        option(metavar="KEY=VALUE", help="For your own model. Repeatable.", panel=NETWORK),
    ] = None,
    width: Annotated[int | None, setting("width", "N", "Hidden features.", NETWORK)] = None,
    act: Annotated[
        str | None,
        setting("act", "NAME", f"{', '.join(ACTIVATIONS)}.", NETWORK),
    ] = None,
    norm: Annotated[
        str | None, setting("norm", "NAME", "layernorm, batchnorm or pairnorm.", NETWORK)
    ] = None,
    residual: Annotated[
        bool | None, setting("residual", "", "Add each step's input to its result.", NETWORK)
    ] = None,
    norm_last: Annotated[
        bool | None, setting("norm_last", "", "Normalise after the residual.", NETWORK)
    ] = None,
    bias: Annotated[
        bool | None,
        setting("bias", "", "A bias in each step; by default as the model is defined.", NETWORK),
    ] = None,
    dropout: Annotated[float | None, setting("dropout", "P", "Dropout rate.", NETWORK)] = None,
    drop_edge: Annotated[
        float | None, setting("drop_edge", "P", "Share of edges dropped in training.", NETWORK)
    ] = None,
    readout: Annotated[
        str | None, setting("readout", "NAME", "For graph labels: mean, sum or max.", NETWORK)
    ] = None,
    epochs: Annotated[int | None, setting("epochs", "N", "At most.", TRAINING)] = None,
    lr: Annotated[float | None, setting("lr", "RATE", "Adam's learning rate.", TRAINING)] = None,
    weight_decay: Annotated[
        float | None, setting("weight_decay", "W", "L2 penalty.", TRAINING)
    ] = None,
    step_weight_decay: Annotated[
        float | None,
        setting("step_weight_decay", "W", "Another for the message-passing steps.", TRAINING),
    ] = None,
    patience: Annotated[
        int | None,
        setting("patience", "N", "Stop after N epochs with no new best; 0 never does.", TRAINING),
    ] = None,
    lr_patience: Annotated[
        int | None,
        setting("lr_patience", "N", "Halve the rate after N such epochs; 0 never does.", TRAINING),
    ] = None,
    select: Annotated[
        str | None,
        setting(
            "select",
            "RULE",
            "The epoch to keep: the best validation score or loss, the best train score, or last.",
            TRAINING,
        ),
    ] = None,
    batch_size: Annotated[
        int | None, setting("batch_size", "N", "Graphs in a batch.", TRAINING)
    ] = None,
    normalize_features: Annotated[
        bool | None, setting("normalize_features", "", "Scale each row to sum to 1.", TRAINING)
    ] = None,
    metrics: Annotated[
        str | None, option(metavar="NAMES", help="A comma list of metrics, or all.", panel="Output")
    ] = None,
    out: Annotated[
        Path | None,
        option(
            metavar="FILE",
            help="Write a checkpoint; of a sweep, the best run by validation.",
            panel="Output",
        ),
    ] = None,
    run_dir: Annotated[
        Path | None,
        option(metavar="DIR", help="Keep finished runs here, and reuse them.", panel=RUNNING),
    ] = None,
    jobs: Annotated[
        int | None,
        option(
            metavar="N",
            help="Runs at a time; by default as many as cores and memory allow.",
            panel=RUNNING,
        ),
    ] = None,
    run_threads: Annotated[
        int | None,
        option(metavar="N", help="Threads for each run of a sweep. Default: 1.", panel=RUNNING),
    ] = None,
    scheduler: Annotated[
        str | None, option(metavar="ADDRESS", help="Run on this dask cluster.", panel=RUNNING)
    ] = None,
) -> Report:
    """Train a network and measure it, or sweep models, depths and rewirings."""
    options = dict(locals())
    del options["common"], options["model_arg"]
    if common.graph is None:
        raise InputError(
            "Name what to train on, such as --graph cora, or --graph karate to try it."
        )

    from oversmooth_cli.workflows.train import train as workflow

    return workflow(
        common.graph,
        features=common.features,
        labels=common.labels,
        data_dir=common.data_dir,
        seed=common.seed,
        device=common.device,
        figures=common.wants_figures,
        model_args=model_arg,
        **options,
    )
