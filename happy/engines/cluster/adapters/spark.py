"""Spark, classic or Connect. Orders that are submitted together are one Spark job."""

import re
import secrets
import threading
import weakref
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from happy.engines.cluster.adapters import Adapter, Stub, library
from happy.errors import HappyError
from happy.storage import Location

_INHERITED = ("spark.scheduler.pool", "spark.jobGroup.id", "spark.job.description")
# The archives that each session has been given. Spark has no way to take one back.
_archives: "weakref.WeakKeyDictionary[Any, set[str]]" = weakref.WeakKeyDictionary()


def connect(given: Any, workers: int | None) -> Adapter:
    sessions = library("pyspark.sql", "spark").SparkSession
    try:
        session = given or sessions.getActiveSession() or sessions.builder.getOrCreate()
        return (_Connect if ".connect." in type(session).__module__ else _Classic)(session)
    except Exception as error:
        raise HappyError(f"Spark can't be used. {type(error).__name__}: {error}") from error


class _Spark(Adapter):
    name = "Spark"
    holds_answers_back = True

    def __init__(self, session: Any, slots: int) -> None:
        self._session, self.slots = session, slots
        self._tags: dict[Future[bytes], str] = {}
        self.add_archive = self._add_once

    def submit(self, stub: Stub, orders: list[bytes]) -> list[Future[bytes]]:
        def call(order: bytes) -> bytes:  # It is nested, and so is sent by value.
            from pyspark import SparkFiles

            return stub(order, SparkFiles.getRootDirectory())

        def wait_for_job() -> None:
            try:
                for name, value in properties.items():
                    self._session.sparkContext.setLocalProperty(name, value)
                answers = self._run_job(call, orders, tag)
            except BaseException as error:
                for future in waiting:
                    future.set_exception(error)
                return
            while waiting:
                waiting.pop().set_result(answers.pop())

        tag, properties = f"happy-{secrets.token_hex(6)}", self._properties()
        futures: list[Future[bytes]] = [Future() for _ in orders]
        waiting = futures.copy()
        for future in futures:
            self._tags[future] = tag
            future.add_done_callback(self._tags.pop)
        threading.Thread(target=wait_for_job, daemon=True).start()
        return futures

    def cancel(self, futures: list[Future[bytes]]) -> None:
        for tag in set(filter(None, map(self._tags.get, futures))):
            self._cancel_job(tag)

    def has_archives(self) -> bool:
        return bool(_archives.get(self._session))

    def _add_once(self, archive: Location) -> str:
        """The name of an archive in the cache has a digest of its contents."""
        folder, added = (
            archive.name.removesuffix(".zip"),
            _archives.setdefault(self._session, set()),
        )
        if folder not in added:
            self._add(f"{Path(archive.path).as_uri()}#{folder}")
            added.add(folder)
        return folder

    def _properties(self) -> dict[str, str]:
        """What a job is to inherit from the calling thread."""
        return {}

    @abstractmethod
    def _run_job(
        self, call: Callable[[bytes], bytes], orders: list[bytes], tag: str
    ) -> list[bytes]:
        """The answers, in order. Each order must be a task of its own."""

    @abstractmethod
    def _cancel_job(self, tag: str) -> None: ...

    @abstractmethod
    def _add(self, uri: str) -> None: ...


class _Classic(_Spark):
    def __init__(self, session: Any) -> None:
        self._context = session.sparkContext
        super().__init__(session, self._context.defaultParallelism)

    def _properties(self) -> dict[str, str]:
        return {name: v for name in _INHERITED if (v := self._context.getLocalProperty(name))}

    def _run_job(
        self, call: Callable[[bytes], bytes], orders: list[bytes], tag: str
    ) -> list[bytes]:
        self._context.addJobTag(tag)
        return list(self._context.parallelize(orders, len(orders)).map(call).collect())

    def _cancel_job(self, tag: str) -> None:
        self._context.cancelJobsWithTag(tag)

    def _add(self, uri: str) -> None:
        self._context.addArchive(uri)


class _Connect(_Spark):
    name = "Spark Connect"

    def __init__(self, session: Any) -> None:
        # Connect has no `defaultParallelism`, but a range is cut into that many parts.
        plan = session.sql("EXPLAIN SELECT * FROM range(1)").collect()[0][0]
        parts = re.search(r"splits=(\d+)", plan)
        super().__init__(session, int(parts[1]) if parts else 1)

    def _run_job(
        self, call: Callable[[bytes], bytes], orders: list[bytes], tag: str
    ) -> list[bytes]:
        udf = library("pyspark.sql.connect.functions", "spark").udf
        # Without Arrow, executors need no packages. If deterministic, it might be called twice.
        answer = udf(lambda n: call(orders[n]), "binary", useArrow=False).asNondeterministic()
        self._session.addTag(tag)
        numbers = self._session.range(0, len(orders), 1, len(orders))
        return [bytes(row[1]) for row in sorted(numbers.select("id", answer("id")).collect())]

    def _cancel_job(self, tag: str) -> None:
        self._session.interruptTag(tag)

    def _add(self, uri: str) -> None:
        self._session.addArtifact(uri, archive=True)
