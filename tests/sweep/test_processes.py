"""Real worker processes, and real signals."""

import json
import os
import signal

import pytest

from oversmooth_cli.errors import InputError
from oversmooth_cli.workflows.train import train


def test_results_do_not_depend_on_where_runs_are_done(untimed):
    grid = {"model": ["gcn", "gat"], "depth": [2, 9], "rewire": ["none", "egp"], "seeds": 2}
    grid |= {"epochs": 8, "dropout": 0.3, "drop_edge": 0.1}
    serial = untimed(train("sbm:n=3000,degree=6", jobs=1, **grid))
    assert len({row["erank"] for row in serial}) == 16
    assert untimed(train("sbm:n=3000,degree=6", jobs=2, **grid)) == serial


def test_a_run_that_crashes_or_fails_is_marked_and_tried_again_later(user_model, tmp_path):
    options = {"model": f"{user_model}:Net", "depth": [1, 2, 3], "epochs": 3, "jobs": 1}
    report = train("karate", model_args={"crash": 1, "fail": 2}, run_dir=tmp_path, **options)
    crashed, failed, sound = report.tables["runs"].rows
    assert [row["status"] for row in (crashed, failed, sound)] == ["failed", "failed", "ok"]
    assert "signal" in crashed["error"]
    assert "too deep" in failed["error"]
    assert [cell["marks"] for cell in report.tables["depths"].rows] == ["1 failed", "1 failed", ""]
    assert (report.summary["failed_runs"], report.summary["best_depth"]) == (2, 3)
    assert len(list(tmp_path.glob("runs-v1/*"))) == 1


def test_a_sweep_with_no_result_is_an_error(user_model):
    with pytest.raises(InputError, match=r"All 2 runs failed.*too deep"):
        train("karate", model=f"{user_model}:Net", model_args=["fail=2"], seeds=2, jobs=1)


def test_an_edited_helper_is_not_served_from_the_folder_or_from_memory(user_model, tmp_path):
    def norm():
        return train("karate", model=f"{user_model}:Net", epochs=2, run_dir=tmp_path).summary[
            "norm"
        ]

    before = norm()
    user_model.with_name("helper.py").write_text("SCALE = 0.001\n")
    assert norm() < before / 10


def test_stops_leave_no_worker_and_two_commands_finish_the_rest_together(
    user_model, gate, start, tmp_path, untimed
):
    folder = tmp_path / "runs"
    command = ["oversmooth_cli", "train", "--graph", "karate", "--model", f"{user_model}:Net"]
    command += ["--model-arg", f"gate={gate.folder}", "--depth", "1,2,3", "--epochs", "3"]
    command += ["--run-dir", folder, "--jobs", "1", "--format", "json"]

    for stop, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        sweep = start(*command, start_new_session=True)
        workers = gate.held(sweep)
        # A terminal sends Ctrl-C to the whole group; `kill` reaches the one process.
        (os.killpg if stop == signal.SIGINT else os.kill)(sweep.pid, stop)
        output, errors = sweep.communicate(timeout=20)
        assert (sweep.returncode, output) == (code, "")
        assert "Traceback" not in errors
        gate.wait_until_gone(workers)
        assert len(list(folder.glob("runs-v1/*"))) == 2
        next(gate.folder.glob("*.pid")).unlink()

    both = [start(*command), start(*command)]
    gate.held(both[0])
    for sweep in both:  # Each shows progress once it works on the last run, or waits for it.
        assert any(line.startswith("Runs: 2/3") for line in sweep.stderr)
    gate.open()
    reports = [json.loads(sweep.communicate(timeout=120)[0]) for sweep in both]
    assert len(list(gate.folder.glob("*.pid"))) == 1
    fresh = train("karate", model=f"{user_model}:Net", depth=[1, 2, 3], epochs=3, jobs=1)
    assert untimed(reports[0]) == untimed(reports[1]) == untimed(fresh)
