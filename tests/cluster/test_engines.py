"""The engines' test clusters are what the other tests take them for."""

import os
import socket

import pytest

import happy
from tests.behaviour.jobs import WordCount


def test_tasks_run_on_other_machines_that_are_blind_to_the_client(remote, tmp_path):
    class Looks(WordCount):
        def mapconfig(self):
            with open("/proc/net/route") as routes:
                gateways = {route.split()[2] for route in list(routes)[1:]}
            happy.results["seen"] = socket.gethostname()[:4], os.path.exists(tmp_path), gateways

    seen = remote.job(Looks, "a\nb\n", maptasks=2).run()["seen"]
    assert seen == [("node", False, {"00000000"})] * 2


@pytest.mark.engines("spark")
def test_an_interpreter_with_no_packages_is_enough(remote, bare_python):
    remote.job(WordCount, "a b\nb\n", python=bare_python).run()
    assert remote.lines() == ["a\t1", "b\t2"]
