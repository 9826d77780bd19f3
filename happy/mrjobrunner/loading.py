"""Importing this imports mrjob, without two large packages for which Happy's runner has no use.

mrjob wants two small modules of `distutils`. Where setuptools is installed, it answers for that
name, and loads all of itself to do so. mrjob also loads PySpark if it can, for Spark steps.
"""

import importlib
import sys
from contextlib import suppress


def _import_without_setuptools(*modules: str) -> None:
    finders = list(sys.meta_path)
    sys.meta_path[:] = [each for each in finders if type(each).__module__ != "_distutils_hack"]
    try:
        for module in modules:
            importlib.import_module(module)
    finally:
        sys.meta_path[:] = finders
        # The script may import setuptools, which objects to any `distutils` but its own.
        for name in [each for each in sys.modules if each.partition(".")[0] == "distutils"]:
            del sys.modules[name]


def _import_without_pyspark(module: str) -> None:
    sys.modules["pyspark"] = None  # type: ignore[assignment]
    try:
        importlib.import_module(module)
    finally:
        del sys.modules["pyspark"]


if "distutils" not in sys.modules:
    with suppress(ImportError):  # From Python 3.12 on, setuptools' may be the only one.
        _import_without_setuptools("mrjob.util", "mrjob.compat")
if "pyspark" not in sys.modules:
    _import_without_pyspark("mrjob.bin")
importlib.import_module("mrjob.job")
