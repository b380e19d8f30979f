"""Which variables the code reads. A term that was lost leaves an unused one behind."""

import ast

from convexclf.running.hooks import changed_name
from convexclf.running.source import FUNCTIONS, Site


def unused_names(tree: ast.AST) -> set[str]:
    """Variables, parameters, attributes and functions that are set and never read."""
    unused = set()
    for scope in (tree, *(node for node in ast.walk(tree) if isinstance(node, FUNCTIONS))):
        given: set[str] = set()
        read: set[str] = set()
        for node in ast.walk(scope):
            if isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and scope is tree):
                (read if isinstance(node.ctx, ast.Load) else given).add(_name_of(node))
            elif isinstance(node, ast.arg):
                given.add(node.arg)
            elif isinstance(node, FUNCTIONS) and node is not scope:
                given.add(node.name)
        unused |= given - read
    return {name for name in unused if not name.startswith("_") and name != "self"}


def read_only_in(part: Site) -> set[str]:
    """The variables that nothing else reads, apart from what updates them."""
    inside = set(ast.walk(part.node))
    assigned: set[str] = set()
    here: set[str] = set()
    elsewhere: set[str] = set()
    for node, site in part.source.sites.items():
        if isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and site.scope is part.scope):
            if isinstance(node.ctx, ast.Store):
                assigned.add(_name_of(node))
            elif changed_name(site.statement.node) != site.text:
                (here if node in inside else elsewhere).add(_name_of(node))
    return (here & assigned) - elsewhere


def _name_of(node: ast.Name | ast.Attribute) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr
