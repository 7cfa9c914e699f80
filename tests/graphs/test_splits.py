import json
from dataclasses import replace

import numpy as np
import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits, with_validation


def parts(split):
    return [items.tolist() for items in vars(split).values()]


def labelled(labels, **fields):
    return replace(load_graph(f"path:n={len(labels)}"), labels=np.array(labels), **fields)


def test_random_is_60_20_20_of_the_labelled_nodes():
    graph = labelled([0, 1, -1] * 50)
    (split,) = choose_splits(graph, None, 0)
    assert list(map(len, parts(split))) == [60, 20, 20]
    assert sorted(np.concatenate(parts(split))) == np.flatnonzero(graph.labels >= 0).tolist()
    assert parts(split) == parts(choose_splits(graph, "Random", 0)[0])
    assert parts(split) != parts(choose_splits(graph, "random", 1)[0])


def test_random_is_independent_of_data_shuffled_with_the_same_seed():
    labels = np.zeros(1000, dtype=np.int64)
    labels[np.random.default_rng(0).permutation(1000)[:200]] = 1
    (split,) = choose_splits(labelled(labels), "random", 0)
    assert labels[split.test].mean() == pytest.approx(0.2, abs=0.1)


def test_folds_are_stratified_even_when_stored_by_class():
    graph = labelled([0] * 200 + [1] * 100 + [2])
    folds = choose_splits(graph, "folds", 0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(301))
    for fold in folds:
        assert sorted(np.concatenate(parts(fold))) == list(range(301))
        assert np.bincount(graph.labels[fold.test])[:2].tolist() == [20, 10]
        assert np.bincount(graph.labels[fold.validation])[:2].tolist() == [18, 9]
    assert np.ptp(folds[0].test[:20]) > 100


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.json", json.dumps({"train": ["d", "a"], "valid": ["b"], "test": ["c"]})),
        ("s.csv", "node,split\nd,Train\nb,val\nc,test\na,train\ne,\n"),
        ("s.txt", "d train\nb validation\nc test\na train\n"),
    ],
)
def test_split_files_name_their_nodes(tmp_path, name, content):
    graph = labelled([0, 1, 0, 1, 0], node_names=np.array(list("abcde"), dtype=object))
    (tmp_path / name).write_text(content)
    assert parts(*choose_splits(graph, str(tmp_path / name), 0)) == [[0, 3], [1], [2]]


def test_erricas_layout_and_stored_indices(tmp_path):
    fold = {"test": [3], "model_selection": [{"train": [0, 1], "validation": [2]}]}
    (tmp_path / "s.json").write_text(json.dumps([fold, fold]))
    np.savez(tmp_path / "s.npz", train_idx=[0, 1], val_idx=[2], test_idx=[3])
    for name, count in (("s.json", 2), ("s.npz", 1)):
        splits = choose_splits(labelled([0, 1, 0, 1]), tmp_path / name, 0)
        assert list(map(parts, splits)) == [[[0, 1], [2], [3]]] * count


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"train": [0, 1], "val": [2], "test": [1, 3]}, "more than one"),
        ({"train": [0, 1], "val": [2], "test": [9]}, "index 9"),
        ({"train": [0, 1], "val": [2], "test": []}, "test set"),
        ({"folds": 3}, "no training set"),
    ],
)
def test_bad_split_files(tmp_path, document, cause):
    (tmp_path / "s.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause):
        choose_splits(labelled([0, 1, 0, 1]), tmp_path / "s.json", 0)


def test_what_cannot_be_split():
    for graph, split, cause in (
        (load_graph("path"), None, "--labels"),
        (labelled([0, 1] * 5), "public", "no public split"),
        (labelled([0, 1] * 5), "randm", "Did you mean random"),
        (labelled([0, 1]), None, "no labelled item"),
    ):
        with pytest.raises(InputError, match=cause):
            choose_splits(graph, split, 0)


def test_only_training_makes_up_a_missing_validation_set(tmp_path):
    (tmp_path / "s.json").write_text(json.dumps({"train": list(range(20)), "test": [20, 21]}))
    (split,) = choose_splits(labelled([0, 1] * 11), tmp_path / "s.json", 0)
    assert parts(split) == [list(range(20)), [], [20, 21]]
    train, validation, test = parts(with_validation(split))
    assert (sorted(train + validation), validation, test) == (list(range(20)), [5, 15], [20, 21])
