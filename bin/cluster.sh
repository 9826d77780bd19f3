#!/bin/sh
# A real one-machine Hadoop (HDFS and YARN) for trying Happy:
#   bin/cluster.sh start [DIR]
#   eval "$(bin/cluster.sh env [DIR])"
#   bin/cluster.sh stop [DIR]
# Or one that lasts for one command, and may have several machines:
#   bin/cluster.sh run [--machines 3] -- COMMAND...
# HAPPY_TEST_HADOOP=2.10.2 chooses the oldest Hadoop.
#
# Two workers of another engine, for one command, which then has no other network:
#   bin/cluster.sh dask|spark|spark-connect|ray|slurm [--share FOLDER] -- COMMAND...
case ${1:-} in
  dask | spark | spark-connect | ray | slurm)
    set -eu
    root=$(dirname "$(dirname "$(readlink -f "$0")")")
    . "$root/bin/environment.sh"
    case $1 in
      slurm) ensure_environment ;;
      ray) ensure_environment ray ;;
      *) ensure_environment clusters ;;
    esac
    PATH=$venv/bin:$PATH
    exec python -P -c '
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("tests.cluster.engines", run_name="__main__")
' "$root" "$@"
    ;;
esac
exec "${PYTHON:-python3}" -I -S -c '
import pathlib, sys
if sys.version_info < (3, 10):
    sys.exit("cluster.sh: python3 must be 3.10 or later")
sys.path.insert(0, str(pathlib.Path(sys.argv.pop(1)).resolve().parents[1]))
from tests.cluster.command import main
main()
' "$0" "$@"
