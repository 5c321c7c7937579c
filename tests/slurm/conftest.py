import os
import runpy
import shutil
import subprocess
import time
from pathlib import Path

import pytest

Project = runpy.run_path(str(Path(__file__).parents[1] / "resilience" / "project.py"))["Project"]

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "ip", "unshare", "nsenter")

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
MailProg=/bin/true
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/%n
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/%n.pid
SlurmctldLogFile={root}/slurmctld.log
SlurmdLogFile={root}/%n.log
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=1
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 CPUs=1
PartitionName=both Nodes=one,two Default=YES State=UP
"""

# Look-ups ignore 127.0.0.1 when they ask whether the machine has IPv4 at all, hence the second address.
# This shell is process 1 of its namespace. When its input ends, the kernel ends every daemon and job with it.
START = """
hostname localhost; ip link set lo up; ip address add 127.0.0.2/8 dev lo
slurmctld -D & slurmd -D -N one & slurmd -D -N two &
echo started; read -r _
"""


class Cluster:
    """Its daemons have no authentication, so they listen only in a network namespace of their own."""

    def __init__(self, pid, configuration):
        self.prefix = ["nsenter", f"--target={pid}", "--net", "--uts", "env", f"SLURM_CONF={configuration}"]

    def ask(self, *command):
        return subprocess.run([*self.prefix, *command], capture_output=True, text=True, check=False).stdout.strip()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    if not all(map(shutil.which, PROGRAMS)) or os.geteuid() != 0:
        pytest.fail("Run this as root, after: apt-get install slurmctld slurmd slurm-client iproute2")
    root = tmp_path_factory.mktemp("slurm")
    (root / "slurm.conf").write_text(CONFIGURATION.format(root=root))
    with (
        (root / "daemons.log").open("w") as log,
        subprocess.Popen(
            ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | {"SLURM_CONF": str(root / "slurm.conf")},
        ) as namespace,
    ):
        assert namespace.stdout.readline() == b"started\n", (root / "daemons.log").read_text()
        started, deadline = Cluster(namespace.pid, root / "slurm.conf"), time.monotonic() + 60
        while started.ask("sinfo", "--noheader", "--format", "%D %t") != "2 idle":
            assert time.monotonic() < deadline, (root / "daemons.log").read_text()
            time.sleep(0.5)
        yield started


@pytest.fixture
def project(tmp_path, draw_shapes, monkeypatch):
    monkeypatch.setenv("SHIPBENCH_CHECKPOINT_SECONDS", "0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    data = draw_shapes(tmp_path / "data")
    return lambda name, *labels: Project(tmp_path / name, data, *labels)
