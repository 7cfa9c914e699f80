"""Tells whether depth is hurting a graph neural network, where, why, and what to change."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name is imported on first use, so that `import oversmooth_cli` costs no torch.
_HOMES = {
    "measure": "workflows.measure",
    "train": "workflows.train",
    "synthetic": "workflows.synthetic",
    "rewire": "workflows.rewire",
    "receptive_field": "workflows.receptive_field",
    "layer_metrics": "metrics.evaluate",
    "load_graph": "graphs.load",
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
    from oversmooth_cli.metrics.evaluate import layer_metrics as layer_metrics
    from oversmooth_cli.report import Report as Report
    from oversmooth_cli.stored_report import load_report as load_report
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted([*_HOMES, "__version__"])
