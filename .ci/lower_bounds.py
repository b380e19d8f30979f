"""Print pip constraints that pin each dependency to its lower bound in pyproject.toml."""

import re
import sys
import tomllib
from pathlib import Path


def pinned(requirement: str) -> str:
    found = re.fullmatch(r"([\w.-]+)>=([\d.]+)", requirement)
    if found is None:
        sys.exit(f"{requirement!r} has no lower bound that can be tested: write it as name>=version")
    return f"{found[1]}=={found[2]}"


if __name__ == "__main__":
    pyproject = Path(__file__).parents[1] / "pyproject.toml"
    project = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]
    for requirement in project["dependencies"]:
        print(pinned(requirement))
