"""Which statements to edit first: those where the values go wrong, and then those that feed them."""

from __future__ import annotations

import ast
import re

from convexclf.analysis.verify.code.driver import DRIVER
from convexclf.analysis.verify.code.judging.counterexamples import Fault
from convexclf.analysis.verify.code.mending.edits.statements import SIMPLE
from convexclf.analysis.verify.code.mending.placement import Inspection, name_set_by
from convexclf.analysis.verify.code.watching.bench import Reading
from convexclf.analysis.verify.code.watching.names import LIKE_A_STEP, LIKE_B
from convexclf.running.source import FUNCTIONS, LOOPS, Site

NEAR = 0.4  # The cost of each step between a statement and where the values go wrong.
FARTHEST = 1.6
DETACHING = re.compile(r"\.(data\b|detach\(\)|item\(\))(?!.*numpy)")
REPORTS = re.compile(r"(print|plt\.|logg|tqdm|[\w.]*(loss|cost|hist|err)\w*\.append\()")


def distances(reading: Reading, fault: Fault, inspection: Inspection) -> dict[Site, float]:
    """Each statement's cost: by how many steps it lies upstream of the first values that are wrong."""
    statements = _editable(inspection)
    costs = dict.fromkeys(statements, FARTHEST)
    if fault.site is not None:
        front = [fault.site]
    elif fault.kind == "rows" and reading.site is not None:
        front = [reading.site.statement]
    elif fault.kind == "steps":
        front = [each for each in statements[::-1] if LIKE_A_STEP.search(name_set_by(each) or "")]
    else:
        misnamed = [each for each in statements if (each.scope, name_set_by(each)) in inspection.misnamed]
        front = list(dict.fromkeys([*misnamed[:2], *inspection.frontier]))
        costs |= {
            each: 2 * NEAR for each, result in inspection.results.items() if each in costs and not result.is_right
        }
    for rank, start in enumerate(front[:4]):
        reached = [start]
        for steps in range(4):
            costs |= {each: min(costs[each], (steps + rank / 2) * NEAR) for each in reached if each in costs}
            reached = [each for each in statements if any(_feeds(each, other) for other in reached)]
    costs |= {each: min(costs[each], NEAR) for each in statements if is_detached(each)}
    return costs | {each: 0.0 for each in statements if _does_nothing(each)}


def is_detached(statement: Site) -> bool:
    """Its value may be right, while PyTorch takes no gradient through it."""
    return isinstance(statement.node, ast.Assign | ast.Return) and DETACHING.search(statement.text) is not None


def _editable(inspection: Inspection) -> list[Site]:
    """The statements that were executed, with the parts of branches and loops that these runs did not reach."""
    statements = dict.fromkeys(inspection.statements)
    for statement in inspection.statements:
        nodes = ast.walk(statement.node) if isinstance(statement.node, (ast.If, *LOOPS)) else ()
        statements |= dict.fromkeys(
            statement.source.sites[node] for node in nodes if isinstance(node, (*SIMPLE, ast.If))
        )
    own = [each for each in statements if each.source.file != DRIVER and not isinstance(each.node, FUNCTIONS)]
    return [each for each in own if not REPORTS.match(each.text)]


def _does_nothing(statement: Site) -> bool:
    """Such as a method that is not called, a result that is not kept, or a call that was copied and not changed."""
    node = statement.node
    if not isinstance(node, ast.Expr) or statement.parent is None:
        return isinstance(node, ast.Pass)
    block = [statement.source.sites[each] for each in ast.iter_child_nodes(statement.parent.node)]
    copies = [each for each in block if isinstance(each.node, ast.Expr) and each.text == statement.text]
    is_about_b = LIKE_B.search(statement.text.partition(".grad")[0])  # People write the line for w first.
    is_the_copy = len(copies) > 1 and statement is copies[0 if is_about_b else -1]
    return is_the_copy or isinstance(node.value, ast.Attribute | ast.BinOp | ast.Compare)


def header_of(statement: Site) -> Site | None:
    """The test of an `if` or a `while`, or what a `for` goes through."""
    header = getattr(statement.node, "test", None) or getattr(statement.node, "iter", None)
    return header and statement.source.sites[header]


def _feeds(statement: Site, other: Site) -> bool:
    """Whether it sets a name that the other reads, decides whether the other runs, or passes a value to it."""
    node = statement.node
    read = set(re.findall(r"\w+", (header_of(other) or other).text))
    if isinstance(node, ast.Return):
        return name_set_by(statement) in read | {"forward", "__len__", "__getitem__"}
    if isinstance(function := other.scope.node, FUNCTIONS) and f"{function.name}(" in statement.text.partition("\n")[0]:
        return not read.isdisjoint(arg.arg for arg in function.args.args)
    if statement in other.ancestors() and isinstance(node, ast.If):
        return True
    targets = getattr(node, "targets", None) or filter(None, [getattr(node, "target", None)])
    variables = " ".join(statement.source.sites[target].text.partition("[")[0] for target in targets)
    return not read.isdisjoint(set(re.findall(r"\w+", variables)) - {"self"})
