"""The process from which Spark forks its Python workers, which inherit its collector's setting."""

import collector
from pyspark import daemon

if __name__ == "__main__":
    collector.relax()
    daemon.manager()
