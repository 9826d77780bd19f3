"""Adds to a task's failure what to do about a module that its node could not import."""

import re
from dataclasses import replace
from importlib import metadata

from happy.runtime.plan.report import Failure

_MISSING_MODULE = re.compile(r"^ModuleNotFoundError: No module named '(\w+)", re.MULTILINE)
_UNFIT_LIBRARY = re.compile(r"^ImportError: .*(GLIBC|cannot open shared object)", re.MULTILINE)


def with_module_advice(failure: Failure) -> Failure:
    if missing := _MISSING_MODULE.search(failure.details):
        advice = _module_advice(missing[1])
    elif _UNFIT_LIBRARY.search(failure.details):
        advice = (
            "A compiled library does not suit the nodes. Leave it out of packages, and install it "
            "in the environment that python names, which may be an archive from conda-pack."
        )
    else:
        return failure
    return replace(failure, details=f"{failure.details}\n{advice}")


def _module_advice(module: str) -> str:
    if distributions := metadata.packages_distributions().get(module):
        return f"The nodes lack {module}. To ship it, set packages = [{distributions[0]!r}]."
    return (
        f"The nodes lack {module}. To ship it, install it here and name it in packages, "
        "or put its file or folder in HAPPY_PATH."
    )
