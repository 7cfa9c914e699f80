"""The passes over a cotangent's values, each of which NumPy would make several of."""

import numpy as np

from oversmooth_cli.jit import kernel


@kernel(fastmath={"reassoc", "contract"})
def add_up_runs(
    keys: np.ndarray, order: np.ndarray, take: np.ndarray, scale: np.ndarray, base: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add up the entries `scale · base[take]` that have one key. `order` sorts the keys.

    Returns the first entry of each key, and the new `take`, `scale` and `base`. An entry that is
    alone keeps its scale, and goes on sharing its base with others.
    """
    starts = np.empty(len(order) + 1, np.int64)
    count = 0
    for place in range(len(order)):
        starts[count] = place
        count += place == 0 or keys[order[place]] != keys[order[place - 1]]
    starts[count] = len(order)

    new_take, new_scale = np.empty(count, np.int64), np.ones(count, base.dtype)
    moved_to, rows = np.full(len(base), -1), 0
    for run in range(count):
        entry, new_take[run] = order[starts[run]], rows
        if starts[run + 1] - starts[run] == 1:
            if moved_to[take[entry]] < 0:
                moved_to[take[entry]] = rows
            new_take[run], new_scale[run] = moved_to[take[entry]], scale[entry]
        rows += new_take[run] == rows

    sums, rows = np.zeros((rows, base.shape[1]), base.dtype), 0
    for run in range(count):
        if new_take[run] == rows:
            is_lone = starts[run + 1] - starts[run] == 1
            for entry in order[starts[run] : starts[run + 1]]:
                added, factor = base[take[entry]], base.dtype.type(1) if is_lone else scale[entry]
                for column in range(len(added)):
                    sums[rows, column] += factor * added[column]
            rows += 1
    return order[starts[:count]], new_take, new_scale, sums


@kernel(fastmath={"reassoc", "contract"})
def multiply_rows(base: np.ndarray, take: np.ndarray, factor: np.ndarray, out: np.ndarray) -> None:
    """`out[p, c] = base[take[p], c] · factor[p]`, both [groups, width].

    Where `out` has a width of 1, it gets each group's sum.
    """
    _, channels, groups, width = base.shape
    for entry in range(len(take)):
        for channel in range(channels):
            for group in range(groups):
                left, right = base[take[entry], channel, group], factor[entry, group]
                if out.shape[3] == width:
                    result = out[entry, channel, group]
                    for column in range(width):
                        result[column] = left[column] * right[column]
                else:
                    total = base.dtype.type(0)
                    for column in range(width):
                        total += left[column] * right[column]
                    out[entry, channel, group, 0] = total
