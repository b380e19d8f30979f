"""Results do not depend on what else is installed or on a writable disk, and the process is left as it was found."""

import math
import os
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import convexclf
from convexclf.report import canvas
from convexclf.rows import EPS
from convexclf.rows.rounding import SUM_ERROR

PACKAGE = Path(convexclf.__file__).parent


def run_python(code, folder, **environment):
    """What the code prints in a new process, which imports from `folder` first. It must say nothing on stderr."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=inherited | environment, capture_output=True, text=True
    )
    assert done.stderr == ""
    assert done.returncode == 0
    return done.stdout.splitlines()


@pytest.mark.parametrize("shape", [(2**22,), (2**20, 4)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_numpy_sums_as_accurately_as_the_certificate_assumes(shape, order):
    # Each buffer of terms adds up to half an ulp of the first, so a sum that goes buffer by buffer loses them all.
    terms = np.full(shape, EPS / 2 / np.getbufsize(), order=order)
    terms.flat[0] = 1.0
    exact = math.fsum(terms.flat)
    assert exact - 1 > 4 * SUM_ERROR
    assert abs(np.sum(terms) - exact) <= SUM_ERROR * exact


# From zero, one step of length 1 on each of two rows that violate the margin.
SWEEP = """
import numpy as np
from convexclf.rows.compiled import as_flat_rows
from convexclf.descent.loops import address_of, sweep
from convexclf.problems.losses.hinge import Hinge

HINGE = address_of(Hinge(), 1)
X = as_flat_rows(np.eye(2))
codes = np.array([0, 1])
cost = np.full(2, 0.5)
for _ in range(2):
    w = np.zeros((1, 2))
    sums = (np.zeros((1, 2)), np.zeros(1))
    rows = (X, codes, cost, np.zeros(0), np.zeros((0, 1)))
    sweep(*rows, HINGE, 0.0, np.zeros(2), 0.0, 0.0, np.arange(2), 1, np.ones(2), np.zeros(2), w, np.zeros(1), *sums)
    print(w.tolist())
"""
SWEPT = ["[[-1.0, 1.0]]"] * 2


@pytest.mark.slow
def test_compiled_loops_are_cached(tmp_path):
    assert run_python(SWEEP, tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) == SWEPT
    log = run_python(SWEEP, tmp_path, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1")
    assert any("data loaded" in line for line in log)
    assert not any("saved" in line for line in log)
    assert log[-2:] == SWEPT


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not take the cache folder from the environment")
@pytest.mark.slow
def test_loops_run_without_a_cache_folder(tmp_path):
    # Permissions do not stop root, but nobody can make a folder where a file is.
    copy = shutil.copytree(PACKAGE, tmp_path / "convexclf", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(copy.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    blocked = tmp_path / "file"
    blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    code = SWEEP + "import convexclf.solvers.dual_ascent.loops; print(convexclf.__file__)"
    assert run_python(code, tmp_path, **folders) == [*SWEPT, str(copy / "__init__.py")]
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on the size of a file")
@pytest.mark.parametrize("room", [0, 4_000], ids=["for nothing", "for the index only"])
@pytest.mark.slow
def test_loops_run_on_a_full_disk(tmp_path, room):
    code = f"import numba, resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))" + SWEEP
    assert run_python(code, tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) == SWEPT
    assert bool(list(tmp_path.rglob("*.nbi"))) == bool(room)
    assert not list(tmp_path.rglob("*.nbc"))


DECODE = """
from convexclf.io.tables.source import Source, as_utf8
from convexclf.errors import InputError

for data, encoding in {cases!r}:
    try:
        print(as_utf8(Source(data), encoding).data.hex())
    except InputError as error:
        print(str(error).split(":")[0])
"""
TEXT = "größe,€"
READ = TEXT.encode().hex()
DECODINGS = {
    **{(TEXT.encode(name), None): READ for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    (TEXT.encode("iso8859-15"), "iso8859-15"): READ,
    (TEXT.encode("cp1252"), "utf-8"): "not text in utf-8",
    ("、。".encode("shift_jis"), None): "not text in utf-8 or windows-1252",
    ("不,y".encode("utf-16-le") + b"\x81\x4e", None): "not text in utf-8 or windows-1252",
    (b"\xef\xbb\xbf", None): "the file is empty",
}
DETECTORS = ["cchardet", "chardet", "charset_normalizer"]


@pytest.mark.parametrize("installed", [None, *DETECTORS])
def test_decoding_is_the_same_with_and_without_a_detector(tmp_path, installed):
    for name in DETECTORS:
        detector = "def detect(data): return {'encoding': 'utf-16le'}"
        (tmp_path / f"{name}.py").write_text(detector if name == installed else "raise ImportError")
    assert run_python(DECODE.format(cases=list(DECODINGS)), tmp_path) == list(DECODINGS.values())


@pytest.mark.parametrize("layer", ["data", "report"])
def test_warning_filters_are_left_alone(layer):
    # The filters belong to the whole process, so even a change that is undone later reaches other threads.
    for module in (PACKAGE / layer).rglob("*.py"):
        assert not re.search("catch_warnings|simplefilter|filterwarnings", module.read_text(encoding="utf-8")), module


def test_control_characters_in_a_plot_raise_no_warning():
    name = "\x1b[31m"
    ax = canvas.off_screen()
    canvas.label(ax, name, name, name)
    canvas.legend(ax, ax.plot([0, 1]), [name])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        canvas.render(ax, "png")
    assert ax.get_xlabel() == r"\x1b[31m"
