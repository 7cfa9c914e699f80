import os
import subprocess
import sys

SCRIPT = """
from oversmooth_cli.jit import kernel

@kernel()
def double(value):
    return 2 * value

print(double(2), double(0.25), sum(double.stats.cache_hits.values()))
"""


def run(folder, **variables):
    environment = {**os.environ, "NUMBA_CACHE_DIR": "", **variables}
    command = [sys.executable, folder / "script.py"]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_damaged_compiled_code_is_rebuilt(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert run(tmp_path) == ["4", "0.5", "0"]
    damaged, _ = tmp_path.rglob("*.nbc")
    content = bytearray(damaged.read_bytes())
    content[len(content) // 2] ^= 1
    damaged.write_bytes(content)
    assert run(tmp_path) == ["4", "0.5", "1"]
    assert damaged.read_bytes() != content


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    blocked = tmp_path / "__pycache__"
    blocked.write_text("A file, so that not even root can make a folder here.")
    assert run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["4", "0.5", "0"]


def test_a_change_to_a_neighbouring_file_recompiles(tmp_path):
    (tmp_path / "script.py").write_text(
        "from factor import FACTOR" + SCRIPT.replace("2 *", "FACTOR *")
    )
    for factor in (2, 30):
        (tmp_path / "factor.py").write_text(f"FACTOR = {factor}")
        assert run(tmp_path)[0] == str(2 * factor)


def test_cached_code_loads_without_numbas_compiler(tmp_path):
    probe = "import sys; print('numba.np.linalg' in sys.modules)"
    (tmp_path / "script.py").write_text(SCRIPT + probe)
    assert [run(tmp_path)[-1] for _ in range(2)] == ["True", "False"]
