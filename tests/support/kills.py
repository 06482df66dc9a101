"""`kill -9` overlapping runs, collections and migrations in the middle of their work.

A victim is forked from this process, which has imported everything. It dies at a random one of
its steps, or a moment after it. A step is a write, a deletion or a task in a sandbox.
"""

import itertools
import multiprocessing
import os
import random
import signal
import threading
from collections import Counter, defaultdict

import pytest

from tests.support.in_process import with_partitions_of, without_cluster
from tests.support.project import CLASSES, Project, assert_same, cli, texture
from tests.support.released import RELEASED, assert_exports_as_released
from texture_core import locations
from texture_core.cluster import isolation
from texture_core.store import snapshots
from texture_core.store.backend import Files, LocalFiles, S3Files
from texture_core.store.upkeep.verification import verify

RUN, CLUSTER_RUN, GC, MIGRATION = "run", "run on a cluster", "gc", "migration"
"""The kinds of victim. Only the second pays for a cluster; the rest run their tasks themselves."""

_KILLS_A_STORE = 50
_RIVALS = [(RUN, RUN), (RUN, GC), (RUN, RUN, GC), (RUN, GC, GC), (CLUSTER_RUN, RUN, GC)]
_STEPS = [
    *itertools.product([LocalFiles, S3Files], ["write", "create", "delete"]),
    (isolation._Pool, "call"),
]


def survive_kills(folder, store, kills, seed=0):
    """Returns the number of kills by kind of victim. ``store`` is a place for several stores.

    Raises unless every standing snapshot verifies after every kill, each store ends equal to a
    fresh build, and a migrated one exports what it did before.
    """
    killer, project = _Killer(seed), Project(folder).with_images(12)
    place = store if locations.is_s3(store) else str(project.folder / store)
    names = (f"{place}/{number}.zarr" for number in itertools.count())
    with pytest.MonkeyPatch.context() as patch:
        without_cluster(patch)
        project.fresh_state()  # imports all that a run needs
    while (done := killer.kills.total()) < kills:
        share = min(_KILLS_A_STORE, kills - done)
        while killer.kills.total() < done + share / 5:
            _migrate(killer, next(names))
        project.configure(store=next(names))
        while killer.kills.total() < done + share:
            _change_the_source(project, killer.chance)
            _overlap(killer, project)
        _finish(project)
    return dict(killer.kills)


def _migrate(killer, location):
    release, files = RELEASED / "format-1-default", Files.at(location)
    old = Files.at(str(release / "archive.zarr"))
    for entry in old.walk():
        files.write(entry.path, old.read(entry.path))
    for _ in range(2):
        command = ["gc", location, "--grace", killer.chance.choice([0, 12])]
        killer.race([(MIGRATION, command)] * killer.chance.choice([1, 2]))
        _assert_sound(location)
        assert_exports_as_released(location, release)
        if snapshots.latest(files).format > 1:
            break
    cli("gc", location, "--grace", 0)
    _assert_sound(location)
    assert_exports_as_released(location, release)


def _change_the_source(project, chance):
    for label in chance.choices(CLASSES, k=8):
        project.put(f"{label}/{chance.randrange(20)}.png", texture(label, chance.randrange(10**6)))
    moved, copied, deleted = chance.sample(sorted(project.images.glob("*/*.png")), 3)
    copied.with_name(f"copy{chance.randrange(3)}.png").write_bytes(copied.read_bytes())
    deleted.unlink()
    moved.replace(moved.with_name(f"{chance.randrange(20)}.png"))


def _overlap(killer, project):
    location = project.table["store"]
    run = ["run", project.job, "--accept-model", "--allow-removal"]
    commands = {RUN: run, CLUSTER_RUN: run, GC: ["gc", location, "--grace", 0]}
    exists = snapshots.is_store(Files.at(location))
    kinds = killer.chance.choice(_RIVALS) if exists else (RUN, RUN)
    killer.race([(kind, commands[kind]) for kind in kinds])
    _assert_sound(location)


def _finish(project):
    with pytest.MonkeyPatch.context() as patch:
        without_cluster(patch)
        fresh = project.fresh_state()
        with_partitions_of(patch, 6)
        project.run("--accept-model", "--allow-removal")
        assert_same(project.state(), fresh)
        cli("gc", project.job, "--grace", 0)
        _assert_sound(project.table["store"])
        assert_same(project.state(), fresh)


def _assert_sound(location):
    assert verify(Files.at(location)).damage == {}


class _Killer:
    def __init__(self, seed):
        self.chance, self.kills = random.Random(seed), Counter()
        self._reach = defaultdict(lambda: 60.0)

    def race(self, commands):
        victims = []
        for kind, command in commands:
            step = self.chance.randrange(int(self._reach[kind]))
            delay = self.chance.choice([0, self.chance.uniform(0, 0.02)])
            victim = multiprocessing.get_context("fork").Process(
                target=_work_until_killed, args=(kind, command, step, delay)
            )
            victim.start()
            victims.append((kind, victim))
        try:
            for kind, victim in victims:
                victim.join(120)
                assert victim.exitcode in (0, -signal.SIGKILL), f"{kind}: {victim.exitcode}"
                self.kills.update([kind] if victim.exitcode else [])
                # A fifth of the victims come to finish, so that kills reach their last steps too.
                self._reach[kind] *= 1.04 if victim.exitcode else 0.85
        finally:
            for _, victim in victims:
                victim.kill()


def _work_until_killed(kind, command, last_step, delay):
    patch, steps = pytest.MonkeyPatch(), itertools.count()
    with_partitions_of(patch, 6)
    if kind != CLUSTER_RUN:
        without_cluster(patch)

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def counted(action):
        def step(*arguments):
            if next(steps) == last_step:
                threading.Timer(delay, die).start() if delay else die()
            return action(*arguments)

        return step

    for owner, name in _STEPS:
        patch.setattr(owner, name, counted(getattr(owner, name)))
    cli(*command)
    os._exit(0)  # a kill that is still to come would interrupt nothing
