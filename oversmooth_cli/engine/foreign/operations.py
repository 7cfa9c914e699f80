"""Torch's operations by what they do, and one call of one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from torch import Tensor


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their result owes a tensor argument only its shape, type or device.
FRESH = _names(
    "new new_zeros new_ones new_empty new_full new_tensor zeros_like ones_like empty_like "
    "full_like rand_like randn_like randint_like _base grad crow_indices col_indices indices"
)
SHAPE_QUERIES = _names(
    "size dim shape ndim ndimension numel len dtype device layout stride requires_grad "
    "is_floating_point is_complex is_contiguous is_sparse is_cuda is_meta is_nested is_cpu"
)
FIRST_ARGUMENT_ONLY = _names("expand_as view_as reshape_as type_as to")
TRANSPOSES = _names("t T mT transpose permute swapaxes swapdims movedim moveaxis")
VIEWS = (
    TRANSPOSES
    | FIRST_ARGUMENT_ONLY
    | _names(
        "view reshape flatten unflatten squeeze unsqueeze expand broadcast_to contiguous clone "
        "detach data float double half bfloat16 type cpu cuda to_dense coalesce requires_grad "
        "dropout dropout1d dropout2d alpha_dropout feature_alpha_dropout copy "
        "getitem select narrow chunk split split_with_sizes tensor_split unbind"
    )
)
PRODUCTS = _names("mm bmm matmul spmm dsmm _sparse_mm hspmm mv linear")
PRODUCTS_WITH_SUMMAND = _names("addmm baddbmm _sparse_addmm")
ATTENTION = _names("scaled_dot_product_attention multi_head_attention_forward")
RECURRENT = _names("gru lstm rnn_tanh rnn_relu gru_cell lstm_cell rnn_tanh_cell rnn_relu_cell")
GATHERS = _names("index_select gather take_along_dim embedding getitem")
SCATTERS = _names("scatter scatter_add scatter_reduce index_add index_reduce index_copy")
PUTS = _names("index_put setitem")
REDUCTIONS = _names(
    "sum nansum mean nanmean max min amax amin prod std var std_mean var_mean median logsumexp "
    "norm linalg_norm linalg_vector_norm"
)
NORMS = _names("batch_norm layer_norm group_norm instance_norm rms_norm normalize renorm")
SOFTMAXES = _names("softmax log_softmax _sparse_softmax gumbel_softmax")
SUMS = _names("add sub subtract")
FACTORS = _names("mul multiply div divide truediv true_divide neg")
JOINS = _names("cat concat concatenate stack hstack vstack column_stack")

_OPERATORS = _names("add sub mul div truediv matmul pow")


@cache
def normal_name(written: str) -> tuple[str, bool, bool]:
    """`__radd__`, `__iadd__` and `add_` are all `add`. Also: is it in place, is it reflected?"""
    name = written.partition(".")[0]
    if name.startswith("__"):
        name = name.strip("_")
        if name[1:] in _OPERATORS and name[0] in "ir":
            return name[1:], name[0] == "i", name[0] == "r"
        return name, name == "setitem", False
    return name.removesuffix("_"), name.endswith("_"), False


@dataclass(slots=True)
class Operation:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    name: str
    is_in_place: bool
    is_reflected: bool

    @classmethod
    def of(cls, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Operation":
        written = getattr(function, "__name__", "")
        if written == "__get__":  # a property, such as x.T
            written = getattr(function.__self__, "__name__", "")
        name, is_in_place, is_reflected = normal_name(written)
        is_in_place = is_in_place or bool(kwargs.get("inplace") and "dropout" not in name)
        return cls(function, args, kwargs, name, is_in_place, is_reflected)

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def argument(self, position: int, *names: str) -> Any:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)

    def operands(self) -> list[Tensor]:
        """The tensors that the result depends on."""
        if self.name in FRESH or self.name in SHAPE_QUERIES:
            return []
        if self.name in FIRST_ARGUMENT_ONLY:
            return flat_tensors(self.args[:1])
        if self.name == "copy":
            return flat_tensors(self.args[1:])
        found = flat_tensors(self.args)
        if self.kwargs:
            found += flat_tensors([item for key, item in self.kwargs.items() if key != "out"])
        return found

    def results(self, returned: Any) -> list[Tensor]:
        return flat_tensors((self.args[0] if self.name == "setitem" else returned,))


def flat_tensors(items: Any) -> list[Tensor]:
    found = []
    for item in items:
        if isinstance(item, Tensor):
            found.append(item)
        elif isinstance(item, list | tuple):
            found += flat_tensors(item)
    return found
