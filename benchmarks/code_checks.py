"""How often `check_code` judges training programs rightly, places their bugs and fixes them.

    python benchmarks/code_checks.py [FOLDER]

The programs in `programs/` are model-written and model-labelled. Their author had read neither convexclf's code nor any
program that it was developed on. A change that is made to suit them spoils the figure: have a new set written instead.
"""

import argparse
import contextlib
import io
import json
import runpy
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import convexclf as cc

SAME = 1e-5  # The share by which the weights of a fixed program may differ from the original's.


def rows_and_labels(rows, features, classes, seed):
    """Unequal classes that overlap, in columns of nearly unit size. The programs were written for just these."""
    random = np.random.default_rng(seed)
    chances = np.linspace(1, 2, classes)
    y = random.choice(classes, rows, p=chances / chances.sum())
    means = random.normal(size=(classes, features))
    means -= means.mean(axis=0)
    X = random.normal(size=(rows, features)) + means[y] / np.linalg.norm(means[y], axis=1, keepdims=True)
    scales = random.uniform(0.85, 1.15, features) / X.std(axis=0)
    return (X - X.mean(axis=0)) * scales + random.uniform(-0.2, 0.2, features), y


def loaded(text, folder):
    path = Path(tempfile.mkdtemp(dir=folder)) / "program.py"
    path.write_text(text, encoding="utf-8")
    return runpy.run_path(str(path))["train"]


def trained(text, folder, data):
    with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        parts = loaded(text, folder)(*rows_and_labels(**data))
    return np.concatenate([np.ravel(part) for part in parts]) if isinstance(parts, tuple) else np.ravel(parts)


def marks(check, edit, original, folder, data):
    if not edit["is_bug"]:
        return [f"correct: {check.outcome}"]
    found = [f"bug: {check.outcome}"]
    if check.line is not None:
        found.append(f"bug: on {'its' if check.line in (edit['line'], *edit['also_lines']) else 'another'} line")
    if check.fix is not None:
        meant = trained(original, folder, data)
        is_same = np.linalg.norm(trained(check.fixed_source, folder, data) - meant) <= SAME * np.linalg.norm(meant)
        found.append(f"bug: fixed, with {'the same' if is_same else 'other'} weights")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="?", type=Path, default=Path(__file__).with_name("programs"))
    programs = parser.parse_args().programs
    tally = Counter()
    seconds = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        for program in json.loads((programs / "programs.json").read_text(encoding="utf-8")):
            original = (programs / program["file"]).read_text(encoding="utf-8")
            X, y = rows_and_labels(**program["data"])
            problem = getattr(cc, program["class"])(X, y, cc.Convention(*program["convention"]), **program["options"])
            for edit in [{"id": "as written", "is_bug": False}, *program["edits"]]:
                lines = original.split("\n")
                if "line" in edit:
                    lines[edit["line"] - 1] = edit["text"]
                train = loaded("\n".join(lines), folder)
                start = time.perf_counter()
                check = cc.check_code(problem, train, X, y)
                seconds[edit["is_bug"]].append(time.perf_counter() - start)
                found = marks(check, edit, original, folder, program["data"])
                tally.update(found)
                print(f"{program['file']}, {edit['id']}: {'; '.join(found)}", flush=True)
    print(*(f"{count:4}  {mark}" for mark, count in sorted(tally.items())), sep="\n")
    for name, times in (("correct", seconds[False]), ("bug", seconds[True]), ("all", seconds[False] + seconds[True])):
        print(f"{name}: {len(times)} checks, median {np.median(times):.2f} s, longest {max(times):.1f} s")


if __name__ == "__main__":
    main()
