#!/bin/sh
# Times Happy beside its peers: bin/benchmark.sh [SUITE...] [--size 100MB] [--only words,logs]
# The peers get an environment of their own. See benchmarks/README.md, or --help.
set -eu
root=$(dirname "$(dirname "$(readlink -f "$0")")")
HAPPY_VENV=$root/.venv-bench extras=bench
case " $* " in
  # Dask and PySpark import pandas if they find it, which would slow them in the other suites.
  *" engines "*) HAPPY_VENV=$root/.venv-engines extras=bench,clusters,ray ;;
esac
PYTHON=${PYTHON:-python3.11}  # mrjob runs on nothing later
. "$root/bin/environment.sh"
ensure_environment $extras
export PYTHONPATH="$root"
if [ "${1:-}" = --limits ]; then
  shift
  exec "$venv/bin/python" -P -m benchmarks.limits "$@"
fi
exec "$venv/bin/python" -P -m benchmarks "$@"
