"""`verify_steps` passes every correct loop, and names the bug in a broken one."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from loops import BUGS, Loop, shuffled_batches
from samples import EVERY_LOSS, blobs, iris, overlapping_iris, problem_with, standardised, text

import convexclf as cc

KINDS = {"hinge": cc.SoftMarginSVM, "logistic": cc.Logistic, "softmax": cc.Softmax}


def loop_of(loss="logistic", size=None, dtype=np.float64, *, is_mean=True, **settings):
    X, y = standardised(*(iris() if loss == "softmax" else overlapping_iris()))
    per_row = 1 if is_mean else len(y)
    batches = size and shuffled_batches(len(y), size, 20, np.random.default_rng(0))
    settings = {"strength": 0.01 * per_row, "start": 0.1} | settings
    steps = np.full(20, 0.2 / per_row)
    return Loop(X.astype(dtype), y - y.min(), loss, steps, is_mean=is_mean, batches=batches, dtype=dtype, **settings)


def problem_of(loop, **options):
    convention = cc.Convention("lambda" if loop.is_mean else "lambda_sum", loop.strength)
    return KINDS[loop.loss](loop.X, loop.y, convention, **options)


def check(loop, bug=None):
    return cc.verify_steps(problem_of(loop), loop.run(bug), loop.steps, loop.batches, momentum=loop.momentum)


LOOPS = {
    "hinge": loop_of("hinge", is_mean=False),
    "hinge by rows": loop_of("hinge", 1, np.float32),
    "logistic in batches": loop_of("logistic", 32, np.float32, momentum=0.9),
    "logistic by rows": loop_of("logistic", 1, is_mean=False),
    "softmax in batches": loop_of("softmax", 32),
}
PLANTED = [(name, bug) for name, loop in LOOPS.items() for bug in BUGS if loop.can_have(bug)]


@pytest.mark.parametrize(("name", "bug"), PLANTED)
def test_a_planted_bug_is_named_at_its_first_effect(name, bug):
    loop = LOOPS[name]
    found = check(loop, bug)
    changes = [
        max(np.abs(p - q).max() for p, q in zip(*pair, strict=True))
        for pair in zip(loop.run(), loop.run(bug), strict=True)
    ]
    assert found.bugs == (BUGS[bug],) and found.outcome == ("undecided" if bug == "scores with minus b" else "wrong")
    assert found.first_bad == np.flatnonzero(changes)[0]


@pytest.mark.parametrize("name", LOOPS)
def test_a_correct_loop_passes(name):
    found = check(LOOPS[name])
    assert found and found.is_penalty_checked and (found.first_bad, found.cause) == (None, None)
    assert found.C == problem_of(LOOPS[name]).C


def test_the_steps_say_which_c_they_follow():
    loop = loop_of()
    stated = problem_of(loop)
    assert pytest.approx(2 * stated.C) == check(loop, "factor of 2 lost").C
    assert pytest.approx(100 * stated.C) == check(loop, "sum for mean").C
    found = cc.verify_steps(stated, replace(loop, strength=0.037).run(), 0.2)
    assert found.bugs == ("penalty_weight",) and "3.7 times" in found.cause
    assert pytest.approx(stated.C / 3.7) == found.C


def test_a_step_or_a_momentum_that_was_not_declared_is_measured():
    loop = loop_of()
    problem = problem_of(loop)
    assert "4 times as long" in cc.verify_steps(problem, loop.run(), 0.05).cause
    assert "keeps 0.8 of" in cc.verify_steps(problem, replace(loop, momentum=0.8).run(), 0.2).cause
    decaying = replace(loop, steps=0.2 / np.arange(1, 21))
    assert "update 2 is 0.1, not 0.2" in cc.verify_steps(problem, decaying.run(), 0.2).cause
    assert cc.verify_steps(problem, decaying.run(), lambda t: 0.2 / t)


def test_two_bugs_at_once_are_both_named():
    loop = replace(loop_of(), strength=0.005)
    assert set(cc.verify_steps(problem_of(loop_of()), loop.run("b frozen"), 0.2).bugs) == {"b_frozen", "factor_of_2"}


def test_what_no_slip_explains_is_unknown():
    loop = loop_of(size=32)
    problem = problem_of(loop)
    noise = np.random.default_rng(0).standard_normal((21, 5))
    adam = cc.descend(problem, "adam", epochs=20, batch_size=100, step=0.2)
    for iterates, batches in ((noise, None), (adam, None), (loop.run(), loop.batches[::-1]), (loop.run(), None)):
        found = cc.verify_steps(problem, iterates, 0.2, batches)
        assert (
            found.outcome == "undecided" and found.cause.startswith("unknown") and (found.bugs, found.C) == ((), None)
        )


def test_one_spoilt_iterate_is_found():
    loop = replace(loop_of(), steps=np.full(200, 0.2))
    iterates = loop.run()
    iterates[137] = (iterates[137][0] * (1 + 1e-4), iterates[137][1])
    assert cc.verify_steps(problem_of(loop), iterates, 0.2).first_bad == 137


def test_iterates_that_are_all_one_array_are_named():
    loop = loop_of()
    assert "not copies" in cc.verify_steps(problem_of(loop), [loop.run()[-1]] * 21, 0.2).cause


@pytest.mark.parametrize("name", EVERY_LOSS)
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_our_own_descent_passes(name, penalty):
    weights = 1 + np.arange(150) % 3
    problem = problem_with(name, cc.Convention("lambda_half", 0.05), penalty=penalty, sample_weight=weights)
    trace = cc.descend(problem, epochs=12, step=0.1)
    check = cc.verify_steps(problem, trace, 0.1)
    assert check.first_bad is None and check.ok == (name != "modified_huber")  # No row gets onto its linear piece.
    assert cc.verify_steps(problem, trace, 0.1001).first_bad in (1, 2)


def test_sparse_rows_and_bounds_are_replayed():
    sparse = cc.Logistic(*text(200, 300), 1.0)
    assert cc.verify_steps(sparse, cc.descend(sparse, epochs=5, step=0.01), 0.01)
    bounded = cc.Logistic(*blobs(100, 4), 1.0, constraints=["x0 >= 0", "x1 <= 0.05", "x2 <= 0"])
    assert cc.verify_steps(bounded, cc.descend(bounded, epochs=20, step=0.01), 0.01)
    free = cc.descend(cc.Logistic(*blobs(100, 4), 1.0), epochs=20, step=0.01)
    assert cc.verify_steps(bounded, free, 0.01).bugs == ("not_clipped",)


@pytest.mark.parametrize("counts_the_kink", [np.less, np.less_equal])
def test_a_row_at_the_kink_may_count_or_not(counts_the_kink):
    X = np.array([[1.0, 0], [0, 2], [-1, 0], [0, -1]])
    y = np.array([1, 1, -1, -1])
    iterates = [np.array([1.0, 0.5, 0.0])]
    for _ in range(6):
        w, b = iterates[-1][:-1], iterates[-1][-1]
        inside = y * counts_the_kink(y * (X @ w + b), 1)
        iterates.append(np.append(w - (w - inside @ X) / 4, b + inside.sum() / 4))
    assert cc.verify_steps(cc.SoftMarginSVM(X, y, 1.0), iterates, 0.25)


def test_a_penalty_that_float32_hides_is_not_called_checked():
    found = check(loop_of(dtype=np.float32, strength=1e-9), "factor of 2 lost")
    assert found.outcome == "undecided" and not found.is_penalty_checked and "too small" in str(found)
    assert check(loop_of(strength=1e-9), "factor of 2 lost").bugs == ("factor_of_2",)


def test_printed_iterates_are_allowed_their_rounding():
    loop = loop_of()
    problem = problem_of(loop)

    def printed(bug):
        return np.round([np.append(*pair) for pair in loop.run(bug)], 6)

    assert cc.verify_steps(problem, printed(None), 0.2)
    assert cc.verify_steps(problem, np.char.mod("%g", [np.append(*pair) for pair in loop.run()]).astype(float), 0.2)
    assert cc.verify_steps(problem, printed("factor of 2 lost"), 0.2, rounding=5e-7).bugs == ("factor_of_2",)


LOOP = loop_of(size=32)
RUN = LOOP.run()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"iterates": [*RUN[:3], np.zeros(7), *RUN[4:]]}, "iterate 3"),
        ({"iterates": [*RUN[:5], (np.zeros(3), 0.0), *RUN[6:]]}, "iterate 5"),
        ({"iterates": [*RUN[:7], np.full(5, np.nan), *RUN[8:]]}, "NaN or infinity after update 7"),
        ({"iterates": RUN[:1]}, "1 iterates"),
        ({"batches": [*LOOP.batches[:2], [3, 100], *LOOP.batches[3:]]}, "update 3 holds row 100"),
        ({"batches": [*LOOP.batches[:2], [-1], *LOOP.batches[3:]]}, "update 3 holds row -1"),
        ({"batches": [*LOOP.batches[:4], [], *LOOP.batches[5:]]}, "batch of update 5"),
        ({"batches": LOOP.batches[:-1]}, "19 batches for 20 updates"),
        ({"batches": [([[1, 2]], [1])] * 20}, "batch of update 1"),
        ({"step": np.full((20, 1), 0.2)}, "shape"),
        ({"step": [[1], [1, 2]]}, "step"),
        ({"batches": 32}, "not their number"),
        ({"step": [0.2] * 19}, "19 steps for 20 updates"),
        ({"step": [0.2] * 21}, "21 steps for 20 updates"),
        ({"step": [0.2] * 6 + [np.nan] * 14}, "step of update 7"),
        ({"step": -0.2}, "step"),
        ({"momentum": 2}, "momentum"),
    ],
)
def test_bad_input_is_named_by_its_index(changes, words):
    with pytest.raises(cc.InputError, match=words):
        cc.verify_steps(problem_of(LOOP), **{"iterates": RUN, "step": 0.2, "batches": LOOP.batches} | changes)
    if "iterates" not in changes:
        with pytest.raises(cc.InputError, match=words):
            cc.verify_run(problem_of(LOOP), RUN, **{"step": 0.2, "batches": LOOP.batches} | changes)


def test_the_result_is_a_record():
    found = check(LOOP, "b frozen")
    assert json.loads(json.dumps(found.to_dict()))["bugs"] == ["b_frozen"]
    assert pickle.loads(pickle.dumps(found)).cause == found.cause and "b is frozen" in str(found)


@pytest.mark.parametrize(("strength", "factor"), [(1.5e-5, 0.7), (5e-6, 1.5), (5e-7, 4), (5e-5, 1.3)])
def test_float64_is_held_to_its_own_precision(strength, factor):
    loop = loop_of(strength=strength, start=0)
    found = cc.verify_steps(problem_of(loop), replace(loop, strength=factor * strength).run(), 0.2)
    assert (found.bugs, found.first_bad) == (("penalty_weight",), 2) and f"is {factor} times" in found.cause


def test_float32_inside_a_float64_loop_is_no_bug():
    loop = loop_of(size=32)
    rounded = replace(loop, X=loop.X.astype(np.float32), strength=float(np.float32(0.01)))
    step = replace(loop, steps=loop.steps.astype(np.float32))
    for other in (rounded, step, replace(step, strength=rounded.strength)):
        assert cc.verify_steps(problem_of(loop), other.run(), 0.2, loop.batches)
    mixed = replace(loop, steps=loop.steps / 200)
    iterates = [(w.astype(np.float32), float(b)) for w, b in mixed.run()]
    assert cc.verify_steps(problem_of(loop), iterates, 0.001, loop.batches)


@pytest.mark.parametrize("momentum", [0.5, 0.9, 0.99])
def test_a_number_whose_stated_value_is_zero_is_fitted(momentum):
    loop = loop_of(start=0)
    assert cc.verify_steps(problem_of(loop), replace(loop, momentum=momentum).run(), 0.2).bugs == ("momentum",)
    mle = problem_of(replace(loop, strength=0))
    assert f"decayed by {momentum}·w" in cc.verify_steps(mle, replace(loop, strength=momentum / 2).run(), 0.2).cause
