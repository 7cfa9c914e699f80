"""The energy without degree scaling: (1/N) Σ_i Σ_{j∈N(i)} ‖X_i − X_j‖²."""

from oversmooth_cli.metrics.metric import Estimate, declare
from oversmooth_cli.metrics.state import State


@declare(citation="Rusch et al. 2023", degree=2, collapses_on="da", needs_edges=True)
def metric(state: State) -> Estimate:
    energy, floor = state.edge_energy(1.0)
    return Estimate(2 * energy / state.topology.sizes, 2 * floor / state.topology.sizes)
