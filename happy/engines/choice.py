"""Chooses the engine for a run, and with it the file system of paths that have no scheme."""

import importlib
import os
from dataclasses import dataclass, field
from typing import Any

from happy.engines import CLUSTER, ENGINES, asked_for, name_and_reason
from happy.engines.worker.spawn import LauncherProcess
from happy.errors import ParameterError
from happy.hadoop import hadoopsetup
from happy.runtime.client.engine import Engine
from happy.storage import Location, Resolver
from happy.storage.resolver import client_resolver


@dataclass(frozen=True)
class Choice:
    """An engine's name, the reason that it was chosen, and the client's view of paths under it."""

    engine: str
    reason: str
    resolver: Resolver
    hadoop_settings: dict[str, str] = field(default_factory=dict)
    cluster: Any = None  # the session, client or executor that was given as the engine
    scratch: Location | None = None  # the folder that the nodes share, if one was named


@dataclass(frozen=True)
class EngineOptions:
    """The parameters that concern an engine and have no bearing on a result."""

    choice: Choice
    workers: int | None
    python: str | None
    packages: list[str]
    launcher: LauncherProcess | None = None  # if one has been started already

    def create_engine(self) -> Engine:
        engine: Engine = importlib.import_module(ENGINES.get(self.choice.engine, CLUSTER)).create(
            self
        )
        return engine


def choose(
    engine: object = None, local_job: bool = False, scratch: "str | os.PathLike[str] | None" = None
) -> Choice:
    asked = asked_for(engine)
    name, reason = ("local", "localjob is set") if local_job else name_and_reason(engine)
    settings = hadoopsetup.settings() if hadoopsetup.is_set_up(asked) else {}
    resolver = client_resolver(asked)
    if scratch is None:
        scratch = os.environ.get("HAPPY_SCRATCH") or None
    try:
        folder = None if scratch is None else resolver.locate(scratch)
    except ParameterError as error:
        raise ParameterError(f"scratch must name a folder: {error}") from None
    cluster = None if isinstance(engine, str) else engine
    return Choice(name, reason, resolver, settings, cluster, folder)
