"""Tells whether depth is hurting a graph neural network, where, why, and what to change."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name is imported on first use, so that `import oversmooth_cli` costs no torch.
_HOMES = {
    "measure": "workflows.measure",
    "Recorder": "workflows.recorder",
    "train": "workflows.train",
    "synthetic": "workflows.synthetic",
    "rewire": "workflows.rewire",
    "receptive_field": "workflows.receptive_field",
    "layer_metrics": "metrics.evaluate",
    "edge_curvature": "workflows.edge_curvature",
    "Rewire": "rewiring.transform",
    "rewire_graph": "rewiring.apply",
    "load_graph": "graphs.load",
    "write_graph": "graphs.writers",
    "Graph": "graphs.graph",
    "check": "checks",
    "load_report": "stored_report",
    "Report": "report",
    "InputError": "errors",
}

if TYPE_CHECKING:
    from oversmooth_cli.checks import check as check
    from oversmooth_cli.errors import InputError as InputError
    from oversmooth_cli.graphs.graph import Graph as Graph
    from oversmooth_cli.graphs.load import load_graph as load_graph
    from oversmooth_cli.graphs.writers import write_graph as write_graph
    from oversmooth_cli.metrics.evaluate import layer_metrics as layer_metrics
    from oversmooth_cli.report import Report as Report
    from oversmooth_cli.rewiring.apply import rewire_graph as rewire_graph
    from oversmooth_cli.rewiring.transform import Rewire as Rewire
    from oversmooth_cli.stored_report import load_report as load_report
    from oversmooth_cli.workflows.edge_curvature import edge_curvature as edge_curvature
    from oversmooth_cli.workflows.measure import measure as measure
    from oversmooth_cli.workflows.receptive_field import receptive_field as receptive_field
    from oversmooth_cli.workflows.recorder import Recorder as Recorder
    from oversmooth_cli.workflows.rewire import rewire as rewire
    from oversmooth_cli.workflows.synthetic import synthetic as synthetic
    from oversmooth_cli.workflows.train import train as train
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted([*_HOMES, "__version__"])
