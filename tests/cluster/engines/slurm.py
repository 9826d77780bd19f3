"""Slurm from Debian's packages, unpacked and not installed, and an allocation of both nodes."""

import os
import secrets
from pathlib import Path

from ..cache import debian_packages, library_path
from ..machines.enclosure_init import CLIENT, CLIENT_ADDRESS
from ..processes import free_ports
from .base import EngineCluster, name_of

PACKAGES = ["slurmctld", "slurmd", "slurm-client", "slurm-wlm-basic-plugins", "munge", "libmunge2"]
CONFIGURATION = """
ClusterName=test
SlurmctldHost={controller}
SlurmctldPort={port}
SlurmUser=root
AuthInfo=socket={settings}/munge.socket
PluginDir={plugins}
StateSaveLocation={folder}/head
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile=/tmp/slurmd.pid
SlurmdTimeout=20
KillWait=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
{nodes}
PartitionName=all Nodes=ALL Default=YES State=UP
"""
HOLD_ALLOCATION = "env; echo The allocation is held.; exec sleep infinity"


class Slurm(EngineCluster):
    kind = engine = "slurm"

    @classmethod
    def fetch(cls) -> list[Path]:
        return [*super().fetch(), debian_packages(*PACKAGES)]

    def start_daemons(self) -> dict[str, str]:
        root, settings = debian_packages(*PACKAGES), self.settings
        programs, daemons = root / "usr/bin", root / "usr/sbin"
        [plugins] = root.glob("usr/lib/*/slurm-wlm")
        nodes = "\n".join(
            f"NodeName={name_of(worker)} NodeAddr={worker.address} CPUs=1"
            for worker in self.workers
        )
        # When a node fails, this version's controller tells srun at 0.0.0.0, whatever srun's host.
        # So it runs beside the client.
        controller = f"{CLIENT.partition('.')[0]}({CLIENT_ADDRESS})"
        (settings / "slurm.conf").write_text(
            CONFIGURATION.format(
                controller=controller,
                port=free_ports(["controller"])["controller"],
                settings=settings,
                plugins=plugins,
                folder=self.folder,
                nodes=nodes,
            )
        )
        variables = {
            "SLURM_CONF": str(settings / "slurm.conf"),
            "LD_LIBRARY_PATH": f"{plugins}:{library_path(root)}",
        }

        # One munged serves every machine, through a socket in a folder that they share.
        (key := self.temporary_folder(self.head) / "munge.key").touch(0o600)
        key.write_bytes(secrets.token_bytes(1024))
        files = ["--key-file", key, "--socket", settings / "munge.socket"]
        files += ["--pid-file", "/tmp/munged.pid", "--seed-file", "/tmp/munged.seed"]
        self.start("munged", self.head, [daemons / "munged", "-F", "--force", *files], variables)
        self.wait_for_log("munged", "work threads")

        self.start("slurmctld", None, [daemons / "slurmctld-wlm", "-D"], variables)
        self.wait_for_log("slurmctld", "Running as primary controller")
        for worker in self.workers:
            slurmd = [daemons / "slurmd-wlm", "-D", "-d", daemons / "slurmstepd-wlm"]
            self.start(name_of(worker), worker, [*slurmd, "-N", name_of(worker)], variables)
        for worker in self.workers:
            self.wait_for_log(name_of(worker), "started on")

        # Without --no-kill, Slurm itself ends an allocation that has lost a node.
        salloc = [programs / "salloc", "--nodes=2", "--ntasks=2", "--no-kill"]
        self.start("salloc", None, [*salloc, "sh", "-c", HOLD_ALLOCATION], variables)
        self.wait_for_log("salloc", "The allocation is held.")
        lines = self.log("salloc").read_text().splitlines()
        exported = dict(line.split("=", 1) for line in lines if line.startswith("SLURM_"))
        return variables | exported | {"PATH": f"{programs}:{os.environ['PATH']}"}
