"""Importing this imports mrjob, in half the usual time.

mrjob wants two small modules of `distutils`. Where setuptools is installed, it answers for that
name, and loads all of itself to do so. So its hook is put aside while mrjob loads.
"""

import importlib
import sys
from contextlib import suppress


def _import_without_setuptools() -> None:
    finders = list(sys.meta_path)
    sys.meta_path[:] = [each for each in finders if type(each).__module__ != "_distutils_hack"]
    try:
        importlib.import_module("mrjob.util")
        importlib.import_module("mrjob.compat")
    finally:
        sys.meta_path[:] = finders
        # The script may import setuptools, which objects to any `distutils` but its own.
        for name in [each for each in sys.modules if each.partition(".")[0] == "distutils"]:
            del sys.modules[name]


if "distutils" not in sys.modules:
    with suppress(ImportError):  # From Python 3.12 on, setuptools' may be the only one.
        _import_without_setuptools()
importlib.import_module("mrjob.job")
