"""The checkpoint that `osm train --out` writes: only tensors and plain values, with a version."""

from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.engine.device import resolve_device
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.trained import NetworkSubject
from oversmooth_cli.engine.training import TrainedRun, as_trained
from oversmooth_cli.errors import InputError
from oversmooth_cli.files import atomic_write
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.models.network import Network

FORMAT = "oversmooth-cli checkpoint"
VERSION = 1

_NOT_REWIRED = ("name", "notes", "setup", "splits")


@dataclass(frozen=True)
class GraphOrigin:
    """What `load_graph` was given, with absolute paths, and the `--rewire` method applied after."""

    source: str
    features: str | None = None
    labels: str | None = None
    data_dir: str | None = None
    seed: int = 0
    rewire: str = "none"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    origin: GraphOrigin
    fingerprint: str  # of the graph before rewiring
    rewiring: dict[str, Any]
    settings: TrainSettings
    seed: int
    split: Split
    in_width: int
    out_width: int
    state_dict: dict[str, Tensor]
    training: dict[str, Any]  # the run's history and scores

    def was_trained_on(self, graph: Graph) -> bool:
        return graph.fingerprint == self.fingerprint

    def rewired(self, graph: Graph) -> Graph:
        """The graph that it was trained on, changed as it was then."""
        changes = {name: _from_stored(value) for name, value in self.rewiring.items()}
        return replace(graph, **changes, splits=(self.split,)) if changes else graph

    def subject(self, graph: Graph, device: str | torch.device | None = None) -> NetworkSubject:
        """The built-in network, bound to `graph` as it is given."""
        graph = as_trained(graph, self.settings)
        assert graph.features is not None
        if graph.features.shape[1] != self.in_width:
            raise InputError(
                f"{self.path} takes {self.in_width} features, but {graph.name} has "
                f"{graph.features.shape[1]}. Give the graph that it was trained on."
            )
        with torch.random.fork_rng(devices=[]):
            network = Network(self.settings, self.in_width, self.out_width)
        try:
            network.load_state_dict(self.state_dict)
        except RuntimeError as error:
            raise _damaged(self.path, error) from error
        return NetworkSubject(network.to(resolve_device(device)), graph)


def save_checkpoint(
    path: Path, run: TrainedRun, origin: GraphOrigin, loaded: Graph, rewired: Graph | None = None
) -> None:
    """`loaded` is the graph that `origin` names, and `rewired` what the run was given instead."""
    features = run.subject.graph.features
    assert features is not None
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "settings": asdict(run.settings),
        "seed": int(run.seed),
        "graph": asdict(origin) | {"fingerprint": loaded.fingerprint},
        # The result is kept and not only the method, which a later release may run differently.
        "rewiring": _changes(loaded, rewired or loaded),
        "split": {part: _to_stored(items) for part, items in vars(run.split).items()},
        "in_width": features.shape[1],
        "out_width": loaded.num_classes,
        "training": asdict(run.history) | {name: float(v) for name, v in run.scores.items()},
        "state_dict": {
            name: tensor.detach().to("cpu", copy=True).contiguous()
            for name, tensor in run.model.state_dict().items()
        },
    }
    with atomic_write(path) as stream:
        torch.save(contents, stream)


def is_own_checkpoint(contents: Any) -> bool:
    return (
        isinstance(contents, dict)
        and isinstance(mark := contents.get("format"), str)
        and mark == FORMAT
    )


def read_checkpoint(contents: dict[str, Any], path: Path) -> Checkpoint:
    """From what `load_torch_file` returned."""
    if contents.get("version") != VERSION:
        raise InputError(
            f"{path} has checkpoint format {contents.get('version')!r}, and this release reads "
            f"format {VERSION}. Upgrade oversmooth-cli."
        )
    try:
        origin = dict(contents["graph"])
        fingerprint = origin.pop("fingerprint")
        return Checkpoint(
            path=path,
            origin=GraphOrigin(**origin),
            fingerprint=fingerprint,
            settings=TrainSettings(**contents["settings"]),
            split=Split(**{part: items.numpy() for part, items in contents["split"].items()}),
            **{
                key: contents[key]
                for key in ("rewiring", "seed", "in_width", "out_width", "state_dict", "training")
            },
        )
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is a damaged checkpoint ({error}). Write it again with osm train.")


def _changes(before: Graph, after: Graph) -> dict[str, Any]:
    return {
        field.name: _to_stored(getattr(after, field.name))
        for field in fields(Graph)
        if field.name not in _NOT_REWIRED
        and not np.array_equal(getattr(before, field.name), getattr(after, field.name))
    }


def _to_stored(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return torch.from_numpy(value.copy())
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _from_stored(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.numpy()
    return np.array(value, dtype=object) if isinstance(value, list) else value
