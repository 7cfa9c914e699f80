"""Layer metrics. Each is one module of `catalog`."""

from oversmooth_cli.metrics.metric import Metric
from oversmooth_cli.registry import Registry

METRICS: Registry[Metric] = Registry(
    "metric", "oversmooth_cli.metrics.catalog", "metric", "oversmooth_cli.metrics"
)
