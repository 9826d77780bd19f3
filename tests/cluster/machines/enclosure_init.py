"""An enclosure's first process, which sets it up and runs one command: IP_PROGRAM COMMAND...

It is run as a script, and so imports nothing of the project's.
"""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

FOLDER = Path("/run/happy-enclosure")
SHARED = FOLDER / "shared"
HOSTS = FOLDER / "hosts"
BRIDGE = "bridge0"
SUBNET, PREFIX_LENGTH = "10.77", 16
CLIENT, CLIENT_ADDRESS = "client.test", f"{SUBNET}.0.1"


def hardware_address(address: str) -> str:
    """A locally administered Ethernet address that follows from the IP address."""
    return "02:00:" + socket.inet_aton(address).hex(":")


def set_up(ip_program: str) -> None:
    # A new /run also hides the sockets of nscd and systemd, which would look up names outside.
    mount = ["mount", "--no-mtab"]
    subprocess.run([*mount, "-t", "tmpfs", "none", "/run"], check=True)
    SHARED.mkdir(parents=True)
    short_name = CLIENT.partition(".")[0]  # Slurm knows hosts by these.
    HOSTS.write_text(f"127.0.0.1 localhost\n{CLIENT_ADDRESS} {CLIENT} {short_name}\n")
    subprocess.run([*mount, "--bind", HOSTS, "/etc/hosts"], check=True)
    socket.sethostname(CLIENT)
    commands = [
        "link set dev lo up",
        f"link add name {BRIDGE} address {hardware_address(CLIENT_ADDRESS)} type bridge",
        f"address add {CLIENT_ADDRESS}/{PREFIX_LENGTH} dev {BRIDGE}",
        f"link set dev {BRIDGE} up",
    ]
    subprocess.run([ip_program, "-batch", "-"], input="\n".join(commands), text=True, check=True)


def main(ip_program: str, *command: str) -> int:
    try:
        set_up(ip_program)
    except subprocess.CalledProcessError:
        return 1  # The program has said why.
    signal.signal(signal.SIGINT, lambda *_: None)
    # In a user namespace Java takes the user for root, and Python must agree with it.
    variables = {**os.environ, "USER": "root", "LOGNAME": "root"}
    # A proxy is out of reach, and would be asked for the machines too.
    variables = {name: text for name, text in variables.items() if name[-6:].lower() != "_proxy"}
    try:
        child = subprocess.Popen(command, env=variables)
    except OSError as error:
        print(error, file=sys.stderr)
        return 127
    while (ended := os.wait())[0] != child.pid:  # Every orphan becomes this process's child.
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
