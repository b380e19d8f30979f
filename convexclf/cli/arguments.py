"""The commands and their flags."""

from argparse import ArgumentParser
from fractions import Fraction

from convexclf import __version__
from convexclf.io.options import add_column_options, add_file_options
from convexclf.problems.losses import MULTICLASS_LOSSES, SVM_LOSSES
from convexclf.problems.penalties import INTERCEPTS, PENALTIES

DATA = "a text table, a workbook, or a Parquet, ARFF, LIBSVM, NumPy or MATLAB file, compressed or not"
CODES = (
    "Exit codes: 0 done; 1 weights not optimal, or code wrong; 2 bad input, or output that cannot be written; "
    "3 no optimum exists; 4 nothing could be certified or decided; 5 convexclf failed."
)


def number(text: str) -> float | Fraction:
    """A float, or a fraction such as 1/30, which a proof takes exactly."""
    try:
        return Fraction(text) if "/" in text else float(text)
    except ZeroDivisionError:
        raise ValueError(text) from None


def numbers(text: str) -> list[float]:
    return [float(number(each)) for each in text.split(",")]


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="convexclf", description="The referee for linear classifiers.", epilog=CODES)
    top.add_argument("--version", action="version", version=f"convexclf {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> ArgumentParser:
        own = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.", epilog=CODES)
        own.add_argument("--json", action="store_true", help="print the whole result as JSON")
        return own

    add = (check := command("check", "run training code, and say where it is wrong and how to fix it")).add_argument
    check.description = f"{check.description} It runs the code with your rights, and is no sandbox."
    add("code", metavar="CODE", help="a script, a notebook, or a folder of them")
    add("--data", metavar="FILE", help="the rows that it is to train on (default: those found in the code)")
    add("--entry", metavar="NAME", help="call NAME(X, y) in each file, or NAME().fit(X, y), on the rows of --data")
    add("--timeout", type=float, default=120.0, metavar="SECONDS", help="for each file (default: 120)")
    add("--memory", type=float, default=4.0, metavar="GB", help="for each file (default: 4)")
    add("--out", metavar="FILE", help="write one row for each file, as CSV")

    add = (compare := command("compare", "measure gradient descent against the certified optimum")).add_argument
    add("data", nargs="?", metavar="DATA", help=f"{DATA} (default: scikit-learn's breast-cancer set, standardised)")
    add(
        "--methods",
        metavar="A,B",
        action="append",
        help="descent methods, or 'all' (default: batch,sgd,minibatch; with kinks or bounds, proximal,fista)",
    )
    add("--epochs", type=int, default=1000, help="passes over the data (default: 1000)")
    add("--step", help="a constant, '1/t', '1/sqrt(t)' or 'backtracking' (default: a rule that converges)")
    add("--batch-size", type=int, default=32, help="rows per mini-batch (default: 32)")
    add("--seeds", type=int, default=1, help="runs of each stochastic method (default: 1)")
    add("--plot", metavar="FILE", help="draw the convergence curves (png, svg, pdf)")

    add = (solve := command("solve", "find and certify the optimum")).add_argument
    add("data", metavar="DATA", help=DATA)
    add("--solver", help="CLARABEL, OSQP, HIGHS or SCS")
    add("--formulation", help="solve this whole cvxpy program, such as dual")
    add("--parameter", type=number, help="that program's own constant in place of C, such as the ν of nu")
    add("--kkt", action="store_true", help="also report the KKT conditions")
    add("--out", metavar="FILE", help="save the model as JSON")

    add = (predict := command("predict", "apply a saved model and print CSV")).add_argument
    add("model_file", metavar="MODEL", help="from solve --out")
    add("data", metavar="DATA", help=DATA)
    add("--out", metavar="FILE", help="write the predictions to a file")
    add("--label", metavar="COL", help="the column of true classes, if it is not where it was in training")
    add("--offset", metavar="COL", help="the offset column, if the model has one (default: as in training)")

    add = (support := command("support", "list the SVM's support vectors")).add_argument
    add("data", metavar="DATA", help=DATA)
    add("--prove", action="store_true", help="show the optimum in fractions and re-check its proof")
    add("--leave-one-out", action="store_true", help="add each row's held-out margin and influence")
    add("--out", metavar="FILE", help="write every row to a .csv file; any other name gets the proof, as JSON")
    add("--plot", metavar="FILE", help="draw the boundary, margins and roles")

    add = (explain := command("explain", "work the SVM's answer as a textbook does")).add_argument
    add("data", metavar="DATA", help=DATA)
    add("--latex", action="store_true", help="print it as LaTeX")

    add = (verify := command("verify", "grade weight files against the optimum")).add_argument
    add("data", metavar="DATA", help=DATA)
    add(
        "weights",
        nargs="+",
        metavar="WEIGHTS",
        help="final weights or a run of iterates, as JSON, .npy, .npz, safetensors or a table (w, then b); "
        "a table of coefficients; a printed array; a LIBLINEAR, LIBSVM or SVM-light model; or a folder of them",
    )
    add("--tol", type=float, default=1e-3, help="the suboptimality that passes (default: 0.001)")
    add("--step", type=float, help="replay each run's updates, on all rows, at this step")
    add("--momentum", type=float, default=0.0, help="the momentum of those updates (default: 0)")
    add("--out", metavar="FILE", help="write one row for each file, as CSV")

    add = (formulations := command("formulations", "solve every formulation and compare them")).add_argument
    add("data", metavar="DATA", help=DATA)
    add("--solver", action="append", help="CLARABEL (the default), OSQP, HIGHS, SCS or 'all' (repeatable)")
    add("--show", action="store_true", help="print each formulation's mathematics")

    add = (path := command("path", "follow the optimum as C, a radius or a bound changes")).add_argument
    add("data", metavar="DATA", help=DATA)
    add("--C-min", "--c-min", type=float, metavar="C", help="(default: 0.001, or a range that suits the problem)")
    add("--C-max", "--c-max", type=float, metavar="C", help="(default: 100, or likewise)")
    add("--over", metavar="WHAT", help="C (the default), robust, or the place of a --constraint, counting from 0")
    add(
        "--values",
        type=numbers,
        metavar="A,B",
        help="solve at these, as in --values=-1,0,1 (default: 21 that suit the problem)",
    )
    add("--cv", type=int, metavar="FOLDS", help="also measure the held-out loss at each value")
    add("--plot", metavar="FILE", help="draw the weights and what else changes along the path")

    for own in (compare, solve, path):
        own.add_argument("--report", metavar="FILE", help="write one self-contained HTML page")
    for own in (solve, verify):
        own.add_argument("--scheduler", metavar="ADDRESS", help="leave DATA, which is Parquet, on this Dask cluster")
    for own in (solve, support, explain, verify, path):
        _add_kernel_options(own)
    for own in (solve, support, explain, path):
        own.add_argument("--all", action="store_true", help="print every line of a long table")
    for own in (check, compare, solve, support, explain, verify, formulations, path):
        _add_problem_options(own)
        add_column_options(own)
    for own in (check, compare, solve, predict, support, explain, verify, formulations, path):
        add_file_options(own)
    check.set_defaults(model=None)  # The objective is then inferred.
    return top


def _add_problem_options(own: ArgumentParser) -> None:
    add = own.add_argument_group("the problem").add_argument
    add("--model", choices=("soft-margin", "hard-margin", "multiclass", "logistic", "softmax"), default="soft-margin")
    add(
        "-C",
        type=number,
        help="the weight of the losses, such as 0.1 or 1/30; for multiclass, inf is the hard margin "
        "(default: 1; for logistic and softmax, the MLE)",
    )
    add(
        "--convention",
        metavar="NAME",
        help="read -C as another objective's constant, such as lambda, weight_decay or glmnet",
    )
    add("--intercept", choices=INTERCEPTS, help="(default: free; with weight_decay, penalized)")
    add("--loss", choices=[*SVM_LOSSES, *MULTICLASS_LOSSES], help="for the soft margin; the last two for multiclass")
    add("--penalty", choices=list(PENALTIES), help="(default: l2)")
    add("--l1-ratio", type=number, metavar="R", help="the elastic net's share of L1, from 0 to 1 (default: 0.5)")
    add("--penalty-factor", action="append", metavar="NAME=F", help="multiply one feature's penalty by F (repeatable)")
    add("--group", action="append", metavar="NAME=G", help="put a feature in the group lasso's group G (repeatable)")
    add("--robust", type=number, metavar="R", help="count each margin at its worst once its row has moved by R")
    add("--robust-norm", choices=("2", "1", "inf"), help="the norm in which rows move (default: 2)")
    add("--time-limit", type=float, metavar="SECONDS", help="give up each solve or proof after this long")
    add(
        "--constraint",
        action="append",
        metavar="TEXT",
        help="a limit such as 'age >= 0', 'b <= 1', 'norm2(w) <= 1', or 'w >= 0' for every weight (repeatable)",
    )
    add("--hard-line", action="append", type=int, metavar="N", help="give the row on this line no slack (repeatable)")


def _add_kernel_options(own: ArgumentParser) -> None:
    add = own.add_argument_group("a kernel, for the soft and the hard margin").add_argument
    add(
        "--kernel",
        choices=("linear", "poly", "rbf", "precomputed"),
        help="with precomputed, the features are the n × n matrix",
    )
    add("--gamma", type=lambda text: text if text in ("scale", "auto") else number(text), help="(default: scale)")
    add("--degree", type=int, help="of the polynomial (default: 3)")
    add("--coef0", type=number, help="the polynomial's constant (default: 0)")
