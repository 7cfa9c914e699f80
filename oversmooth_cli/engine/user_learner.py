"""A user's own model in the training loop."""

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign.calling import prepare_call
from oversmooth_cli.engine.foreign.user_model import build_user_model
from oversmooth_cli.engine.learners import Learner, Predict
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.subject import Subject
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import Graph


class UserLearner(Learner):
    def __init__(self, graph: Graph, settings: TrainSettings, device: torch.device) -> None:
        super().__init__(graph, settings, device)
        if graph.alternate_edge_index is not None or graph.fully_adjacent_last:
            raise InputError(
                f"This rewiring changes the edges from step to step, and {settings.model} takes "
                "one set for all. Use a built-in model, or a method that edits the graph."
            )
        sizes = {name: getattr(settings, name) for name in settings.model_sizes}
        self.model = build_user_model(settings.model, settings.model_args, graph, **sizes).to(
            device
        )
        self._call = prepare_call(self.model, graph)
        # Lazy layers make their weights on the first call, which the optimiser must come after.
        with torch.no_grad():
            self._bind(graph)(False)
        if not self.groups()[0][0]:
            raise InputError(f"{settings.model} has no parameters to train. Give it some.")

    def subject(self) -> Subject:
        from oversmooth_cli.engine.foreign.subject import ForeignSubject

        return ForeignSubject(self.model.eval(), self.graph)

    def _bind(self, graph: Graph) -> Predict:
        call = self._call if graph is self.graph else self._call.on(graph)
        rows = graph.num_graphs if graph.task == "graph" else graph.num_nodes

        def predict(training: bool) -> Tensor:
            self._set_mode(training)
            return self._as_logits(call(), rows)

        return predict

    def _as_logits(self, output: Tensor, rows: int) -> Tensor:
        classes = self.graph.num_classes
        if classes == 2 and output.shape in ((rows,), (rows, 1)):
            return torch.nn.functional.pad(output.reshape(rows, 1), (1, 0))
        if output.shape != (rows, classes):
            raise InputError(
                f"{self.settings.model} returned shape {list(output.shape)}. Have it return logits "
                f"of shape {[rows, classes]}: a row for each {self.graph.task}, a column a class."
            )
        return output
