#!/bin/sh
# Sets up what the tests need, then runs the linters and the tests.
#   bin/test.sh                 with a real Hadoop, Dask and Spark, which it starts and stops
#   bin/test.sh --quick         on the embedded engine alone
#   bin/test.sh --lowest        the same, with the lowest declared version of each dependency
#   bin/test.sh --production    the slow tests, on several machines: Hadoop 3.4.2 and 2.10.2, then
#                               Dask, Spark, Ray and Slurm; or only HAPPY_TEST_HADOOP's Hadoop
#   bin/test.sh --soak          random jobs under random kills; --help lists its options
# Other arguments go to pytest.
set -eu
root=$(dirname "$(dirname "$(readlink -f "$0")")")
. "$root/bin/environment.sh"
if [ "${1:-}" = --lowest ]; then
  lowest=yes venv=${HAPPY_VENV:-$root/.venv}-lowest
  PYTHON=${PYTHON:-python3.11}  # Old releases have no wheels for a new Python.
fi
ensure_environment test
cd "$root"
PATH=$venv/bin:$PATH
# Container images often set this, and each of the tests' many processes would compile Happy anew.
unset PYTHONDONTWRITEBYTECODE

lint() {
  ruff check .
  ruff format --check .
  mypy
  lint-imports
}

# Tests often wait for a daemon, so one more process than cores keeps the cores busy.
in_parallel() {
  pytest --numprocesses $(($(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 4 "$@"
}

case ${1:-} in
  --soak)
    shift
    if [ "${1:-}" = --engine ]; then
      kind=${2:?name dask, spark, spark-connect, ray or slurm}
      shift 2
      exec bin/cluster.sh "$kind" -- python -m tests.soak "$@"
    fi
    exec python -m tests.soak "$@"
    ;;
  --production)
    shift
    ensure_environment clusters,ray
    lint
    exec python -m tests.production "$@"
    ;;
  # The other linters declare no bounds.
  --lowest) shift; lint-imports; in_parallel -m "not hadoop" "$@" ;;
  --quick) shift; lint; in_parallel -m "not hadoop" "$@" ;;
  *)
    ensure_environment clusters
    lint
    status=0
    in_parallel -m "not production" "$@" || status=$?
    exec python -m tests.cluster.engines.suite $status "$@"
    ;;
esac
