"""Following every tensor that depends on a model's input or parameters through a forward pass."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from torch import Tensor
from torch.overrides import TorchFunctionMode

from oversmooth_cli.engine.foreign.operations import Operation
from oversmooth_cli.engine.foreign.user_code import own_code
from oversmooth_cli.errors import InputError

Tag = TypeVar("Tag")


class Follower(TorchFunctionMode, Generic[Tag]):
    """Numbers those tensors as they arise, and keeps none of them alive.

    Work on the graph alone is not numbered, so that a cache of it does not shift the numbers.
    """

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self._tags: dict[int, tuple[weakref.ref[Tensor], Tag]] = {}

    def tag_of(self, tensor: Any) -> Tag | None:
        entry = self._tags.get(id(tensor))
        return entry[1] if entry is not None and entry[0]() is tensor else None

    def mark(self, tensor: Tensor, tag: Tag) -> None:
        self._tags[id(tensor)] = (weakref.ref(tensor), tag)
        self.count += 1

    def execute(self, operation: Operation, operands: list[Tensor]) -> Any:
        return operation.run()

    def record(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        """Mark each of `results`, in order."""
        raise NotImplementedError

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        operation = Operation.of(function, args, kwargs or {})
        operands = operation.operands()
        if all(self.tag_of(operand) is None for operand in operands):
            return operation.run()
        returned = self.execute(operation, operands)
        results = operation.results(returned)
        if not results or (results[0] is operands[0] and _changes_nothing(operation)):
            return returned
        with own_code():
            self.record(operation, operands, results)
            if operation.is_in_place and (base := results[0]._base) is not None:
                # Writing into a view changes the tensor behind it.
                written = Operation(function, (base, results[0]), {}, "write", False, False)
                self.record(written, [base, results[0]], [base])
        return returned


def _changes_nothing(operation: Operation) -> bool:
    return not operation.is_in_place and "out" not in operation.kwargs


class PathChangedError(InputError):
    """The pass did not make the values that an earlier one made."""


class Replay(Follower[bool]):
    """Hands over the values whose numbers are `wanted`, and checks the pass against another."""

    def __init__(
        self,
        sources: Iterable[Tensor],
        expected: list[tuple[str, tuple[int, ...]]],
        wanted: Mapping[int, Callable[[Tensor], None]],
    ) -> None:
        super().__init__()
        self._expected = expected
        self._wanted = wanted
        for source in sources:
            self._arrive("", source)

    def record(self, operation: Operation, operands: list[Tensor], results: list[Tensor]) -> None:
        for result in results:
            self._arrive(operation.name, result)

    def finish(self) -> None:
        if self.count != len(self._expected):
            raise PathChangedError

    def _arrive(self, name: str, tensor: Tensor) -> None:
        number = self.count
        if number >= len(self._expected) or self._expected[number][0] != name:
            raise PathChangedError
        self.mark(tensor, True)
        if number in self._wanted:
            if self._expected[number][1] != tuple(tensor.shape):
                raise PathChangedError
            self._wanted[number](tensor)
