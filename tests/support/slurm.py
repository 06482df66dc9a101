"""A real one-node Slurm, in network and host-name namespaces of its own. Needs root.

`python -m tests.support.slurm FOLDER COMMAND...` runs a command beside it.
"""

import os
import secrets
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.project import wait_until
from tests.support.services import serving

PROGRAMS = ("slurmctld", "slurmd", "munged", "sbatch", "unshare", "ip")
_CONFIGURATION = """\
ClusterName=tests
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000
PartitionName=main Nodes=localhost Default=YES State=UP
PartitionName=hidden Nodes=localhost Hidden=YES State=UP
"""


def beside_slurm(folder, *command):
    """The command line that runs `command` with a Slurm to talk to."""
    isolated = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc"]
    return [*isolated, sys.executable, "-m", __name__, str(folder), *map(str, command)]


def main(folder, *command):
    folder = Path(folder)
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True)
    for step in ("hostname localhost", "ip link set lo up", "ip address add 127.0.0.2/8 dev lo"):
        subprocess.run(step.split(), check=True)
    (folder / "slurm.conf").write_text(_CONFIGURATION.format(folder=folder))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n")
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")

    munge = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "log", "seed")]
    with ExitStack() as exits:
        exits.enter_context(
            serving(["munged", "-F", "-f", f"--socket={folder}/munge.socket", *munge])
        )
        wait_until((folder / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            exits.enter_context(serving([daemon, "-D"]))
        wait_until(
            lambda: "idle" in subprocess.run(["sinfo"], capture_output=True, text=True).stdout
        )
        return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
