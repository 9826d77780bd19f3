"""Gets a stage's code and data to where its tasks run.

A stage's bundle is a folder with the start script, the driver's configuration, the tasks and
`includepaths`. Under LocalJobRunner that is all, since tasks import from where the client does. For
YARN it is zipped with the user's modules, and goes with cached archives of Happy and the libraries.
"""

import json
import os
import pickle
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from happy.engines.hadoop.diagnosis import NodeNeeds
from happy.engines.hadoop.driver import DriverConfig
from happy.engines.hadoop.workspace import Workspace
from happy.engines.shipping import archives, bootstrap, interpreter, shipment
from happy.engines.worker.environment import copy_includes
from happy.runtime.plan.specs import RunContext, Stage
from happy.storage import Location, Resolver
from happy.util import context

BUNDLE = "happy-bundle"

_PACKED_PYTHON = "happy-python"
_PACKAGE = Path(context.PACKAGE_FOLDER)


class Bundler:
    """Makes and uploads the bundles of one run."""

    def __init__(
        self, workspace: Workspace, resolver: Resolver, python: str | None, packages: list[str]
    ) -> None:
        self._workspace = workspace
        # Even where they are not shipped, `packages` must be installed, as they must for YARN.
        self._libraries = shipment.Libraries(packages) if workspace.on_yarn or packages else None
        named = python or os.environ.get("HAPPY_PYTHON")
        self._packed = interpreter.packed(named, resolver) if named else None
        if named and not self._packed:
            pythons = [named]
        elif not workspace.on_yarn:
            pythons = [sys.executable]
        elif self._packed:
            pythons = [f"{_PACKED_PYTHON}/{self._packed.program}"]
        else:
            pythons = [f"python3.{sys.version_info[1]}", "python3"]
        unportable = self._libraries.unportable() if self._libraries and workspace.on_yarn else []
        self.needs = NodeNeeds(pythons, self._packed, unportable)

    def ships(self, distribution: str) -> bool:
        return self._libraries is not None and distribution in self._libraries

    def ship(
        self,
        run_context: RunContext,
        stage: Stage,
        mailbox: Location,
        directory: Path,
        remote: Location,
    ) -> list[str]:
        """Make the bundle in `directory`, and return the options with which Hadoop ships it."""
        bundle = directory / BUNDLE
        (bundle / "tasks").mkdir(parents=True)
        for number, task in enumerate(stage.tasks):
            (bundle / "tasks" / str(number)).write_bytes(pickle.dumps(task))
        for script in (Path(__file__).with_name("start.sh"), Path(bootstrap.__file__)):
            shutil.copyfile(script, bundle / script.name)
        (bundle / "pythons").write_bytes(os.fsencode("\n".join([*self.needs.pythons, ""])))
        copy_includes(stage.settings.step.includes, Location(str(bundle / "includes")))
        import_path = list(map(os.path.abspath, sys.path))
        config = DriverConfig(
            run_context,
            stage.settings,
            stage.reducers,
            mailbox,
            import_path,
            context.path_entries(),
            on_yarn=False,
        )
        if self._workspace.on_yarn:
            options = self._upload(bundle, config, remote)
        else:
            self._write_configs(bundle, config, [str(_PACKAGE.parent)], import_path[1:])
            options = []
        return options + jar_options(shipment.jars(), directory)

    def _upload(self, bundle: Path, config: DriverConfig, remote: Location) -> list[str]:
        assert self._libraries
        cache, scratch = self._workspace.cache, self._workspace.scratch
        uploaded = self._libraries.upload(cache, scratch)
        links = {f"happy-{label}": archive for label, archive in uploaded.items()}
        happy_path, files = shipment.happy_path()
        files |= shipment.user_modules(config.run_context.snapshot, "modules")
        for path in (bundle / "includes").rglob("*"):
            if path.is_file() or not any(path.iterdir()):
                files[str(path.relative_to(bundle))] = path
        # Java unpacks in the NodeManager's locale, which may have no other letters than ASCII.
        numbered = [] if all(map(str.isascii, files)) else list(files)
        if numbered:
            files = {f"numbered/{number}": file for number, file in enumerate(files.values())}
        config = replace(
            config, modules=["modules"], happy_path=happy_path, on_yarn=True, numbered=numbered
        )
        happy, *libraries = links
        self._write_configs(bundle, config, [happy], libraries)
        files |= {path.name: path for path in bundle.iterdir() if path.is_file()}
        files |= archives.files_under(bundle / "tasks", "tasks")

        # Hadoop uploads a local archive, unless the cluster's file system is a shared local one.
        zipped = (remote if remote.is_local else Location(str(bundle.parent))) / "bundle.zip"
        archives.write(zipped, files)
        links = {BUNDLE: zipped} | links
        if self._packed:
            links[_PACKED_PYTHON] = self._packed.upload(cache, scratch)
        return ["-archives", ",".join(f"{uri(archive)}#{name}" for name, archive in links.items())]

    def _write_configs(
        self, bundle: Path, config: DriverConfig, happy: list[str], library_folders: list[str]
    ) -> None:
        (bundle / "config").write_bytes(pickle.dumps(config))
        client = bootstrap.describe_client(DriverConfig.__module__, not self.needs.unportable) | {
            "is_shipped": config.on_yarn,
            "happy": happy,
            "libraries": library_folders,
        }
        (bundle / "client.json").write_text(json.dumps(client))


def uri(location: Location) -> str:
    """The location for those of Hadoop's options that take URIs, in which `%` is an escape."""
    return (location.root or "file://") + quote(location.path)


def jar_options(jars: list[Location], directory: Path) -> list[str]:
    """Copy jars to `directory`, under names that Hadoop can't misread, and name them to Hadoop."""
    names = [f"happy-jar-{number}.jar" for number in range(len(jars))]
    for jar, name in zip(jars, names, strict=True):
        jar.copy(Location(str(directory / name)))
    return ["-libjars", ",".join(names)] if jars else []
