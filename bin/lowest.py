"""Reads the lowest versions that pyproject.toml declares, for `bin/test.sh --lowest`."""

import re
import sys
import tomllib
from pathlib import Path

# Happy runs without these, so they need not declare a lowest version.
DEVELOPERS_EXTRAS = ["bench", "clusters", "test"]


def pins(project_file: Path) -> list[str]:
    """Constraints for pip that hold each dependency to its lower bound, which must be a release."""
    settings = tomllib.loads(project_file.read_text())
    extras = settings["project"]["optional-dependencies"]
    tools = [each for name in DEVELOPERS_EXTRAS for each in extras.pop(name, [])]
    needed = [*settings["build-system"]["requires"], *settings["project"]["dependencies"]]
    needed += [each for extra in extras.values() for each in extra]
    found = []
    for requirement in [*needed, *tools]:
        wanted, semicolon, marker = requirement.partition(";")
        if bound := re.match(r"([\w.-]+).*>=\s*([^,\s]+)", wanted):
            found.append(f"{bound[1]}=={bound[2]}{semicolon}{marker}")
        elif requirement in needed:
            sys.exit(f"{project_file} gives no lowest version for {requirement}.")
    return sorted(set(found))


if __name__ == "__main__":
    print(*pins(Path(sys.argv[1])), sep="\n")
