"""One differentiable run of a network, from which any node's influence can be read."""

import numpy as np
import torch

from oversmooth_cli.engine.influence.jacobian import jacobian_influence
from oversmooth_cli.engine.influence.link import as_array
from oversmooth_cli.engine.subject import LayerState, Subject
from oversmooth_cli.errors import InputError
from oversmooth_cli.receptive.localisation import Sensitivity
from oversmooth_cli.threads import blas_threads


class TracedRun:
    """Nodes are numbered as before any rewiring: virtual ones are left out."""

    def __init__(self, subject: Subject) -> None:
        self.subject, graph = subject, subject.graph
        given = subject.features
        if not isinstance(given, torch.Tensor) or given.shape[:1] != (graph.num_nodes,):
            raise InputError(
                "Influence needs a model with one input that has a row for each node, which this "
                "one lacks. Leave out --checkpoint to measure the graph and the task."
            )
        if not given.is_floating_point():
            raise InputError(
                "The model takes whole numbers as features, which have no derivative. Give "
                "--checkpoint a model that takes them one-hot or already embedded."
            )
        self.features = given.detach().requires_grad_()
        self.steps, self.width = 0, 0
        self._state = self.features
        with torch.enable_grad():
            output = subject.run(self.features, self._observe)
            self.output = output.reshape(len(output), -1) if output.ndim else output.view(1, 1)
        self.real = np.arange(graph.num_nodes)
        if graph.is_virtual is not None:
            self.real = self.real[~graph.is_virtual]

    def _observe(self, state: LayerState) -> None:
        if state.layer:
            self.steps, self.width = state.layer, max(self.width, state.values.shape[1])
            self._state = state.values

    def predictions(self) -> np.ndarray | None:
        """The output, if it has a row for each node or graph that could have a label."""
        graph, output = self.subject.graph, as_array(self.output)
        if graph.task == "graph":
            return output if len(output) == graph.num_graphs else None
        return output[self.real] if len(output) == graph.num_nodes else None

    def sensitivity(self, centres: np.ndarray) -> Sensitivity:
        graph, rows, notes = self.subject.graph, self.real[centres], []
        target = self.output
        are_roots = graph.is_root is not None and graph.is_root[rows].all()
        if are_roots and len(target) == graph.num_graphs:
            rows = graph.graph_of_node[rows]
        elif len(target) != graph.num_nodes:
            target = self._state
            notes.append("The output is not by node, so influence is on the last step's state.")
        with torch.enable_grad(), blas_threads(1):
            influence = jacobian_influence(target, self.features, rows)
        if not influence.by_shortcut:
            notes.append("Influence took a full backward pass for each node and output channel.")
        matrix = influence.matrix if graph.is_virtual is None else influence.matrix[:, self.real]
        gain = self._greatest_gain(max(self.width, target.shape[1]))
        return Sensitivity(
            centres, matrix, self.steps, self.features[0].numel(), gain, tuple(notes)
        )

    def _greatest_gain(self, width: int) -> float:
        """(c w p)^m of Di Giovanni et al. 2023, over all m weight matrices and with c = 1."""
        matrices = [weight.detach() for weight in self.subject.parameters() if weight.ndim == 2]
        largest = max(
            (float(weight.abs().max()) for weight in matrices if weight.numel()), default=1
        )
        with np.errstate(over="ignore"):
            return float(np.float64(largest * width) ** len(matrices))
