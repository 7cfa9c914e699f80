"""Which nodes or graphs a model trains, selects and is tested on."""

from pathlib import Path

import numpy as np

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.graph import UNLABELLED, Graph, Split
from oversmooth_cli.registry import canonical, choose

FOLDS = 10
# Data is often made with `default_rng(0).permutation`, as Minesweeper's mines were. The same
# shuffle would put one class in the test set. Stratified folds cannot suffer so.
_OWN_STREAM = 0x5B117


def choose_splits(graph: Graph, split: str | Path | None, seed: int) -> tuple[Split, ...]:
    """`public`, `random` (60/20/20), `folds` or a file; only labelled items are in the result.

    None is the dataset's own splits, or else `random` for nodes and `folds` for graphs.
    """
    if graph.labels is None:
        raise InputError(f"{graph.name} has no labels to learn from. Give them with --labels FILE.")
    if split is None:
        split = "public" if graph.splits else "folds" if graph.task == "graph" else "random"
    labelled = np.flatnonzero(graph.labels != UNLABELLED)
    kind = canonical(split) if isinstance(split, str) else None
    if kind == "public":
        if not graph.splits:
            raise InputError(f"{graph.name} has no public split. Use --split random, or a file.")
        splits = graph.splits
    elif kind == "random":
        splits = (_random_split(labelled, np.random.default_rng([seed, _OWN_STREAM])),)
    elif kind == "folds":
        splits = _stratified_folds(labelled, graph.labels, np.random.default_rng(seed))
    else:
        if isinstance(split, str) and split.isalpha() and not Path(split).exists():
            choose("split", split, ("public", "random", "folds", "a FILE"))
        from oversmooth_cli.graphs.readers.split_file import read_splits

        splits = read_splits(split, graph)
    return tuple(_usable(one, graph.labels, f"The split {str(split)!r}") for one in splits)


def with_validation(split: Split) -> Split:
    """For training: a split with no validation set gives up every tenth training item to one."""
    if len(split.validation):
        return split
    is_held_out = np.arange(len(split.train)) % 10 == min(5, len(split.train) - 1)
    return Split(split.train[~is_held_out], split.train[is_held_out], split.test)


def deal(labels: np.ndarray, piles: int, random: np.random.Generator) -> np.ndarray:
    """The pile that each item lands on when shuffled classes are dealt round in turn."""
    pile = np.empty(len(labels), dtype=np.int64)
    pile[np.lexsort((random.random(len(labels)), labels))] = np.arange(len(labels)) % piles
    return pile


def _random_split(items: np.ndarray, random: np.random.Generator) -> Split:
    held_out = round(len(items) / 5)
    test, validation, train = np.split(random.permutation(items), [held_out, 2 * held_out])
    return Split(np.sort(train), np.sort(validation), np.sort(test))


def _stratified_folds(
    items: np.ndarray, labels: np.ndarray, random: np.random.Generator
) -> tuple[Split, ...]:
    """Errica et al. 2020: ten stratified folds, with a stratified 90/10 holdout inside each."""
    fold = deal(labels[items], FOLDS, random)
    splits = []
    for number in range(FOLDS):
        rest = items[fold != number]
        is_held_out = deal(labels[rest], FOLDS, random) == FOLDS // 2
        splits.append(Split(rest[~is_held_out], rest[is_held_out], items[fold == number]))
    return tuple(splits)


def _usable(split: Split, labels: np.ndarray, title: str) -> Split:
    parts = {name: items[labels[items] != UNLABELLED] for name, items in vars(split).items()}
    for name, items in parts.items():
        if not len(items) and name != "validation":
            raise InputError(
                f"{title} leaves no labelled item in its {name} set. "
                "Label more of them, or choose another --split."
            )
    shared = int((np.bincount(np.concatenate(list(parts.values()))) > 1).sum())
    if shared:
        raise InputError(
            f"{title} puts {shared:,} items in more than one of train, validation and test, "
            "which would inflate the score. Make the sets disjoint, or use --split random."
        )
    return Split(**parts)
