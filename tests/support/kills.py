"""`kill -9` overlapping runs at random moments while the source changes."""

import random
import time

from tests.support.project import CLASSES, Project, cli, spawn, texture
from tests.support.services import kill_tree


def survive_kills(folder, store, kills, seed=0):
    """Returns how many snapshots were verified. Raises if any was unsound or the result differs."""
    chance = random.Random(seed)
    project = Project(folder).with_images(40).configure(store=store)
    started = time.monotonic()
    spawn("run", project.job).communicate()
    span, verified = 1.3 * (time.monotonic() - started), 0

    while kills > 0:
        for _ in range(40):
            label = chance.choice(CLASSES)
            project.put(
                f"{label}/{chance.randrange(80)}.png", texture(label, chance.randrange(10**6))
            )
        chance.choice(sorted(project.images.glob("*/*.png"))).unlink()

        rival = chance.choice([("run",), ("run",), ("gc", "--grace", 0)])
        for process in [spawn("run", project.job), spawn(rival[0], project.job, *rival[1:])]:
            time.sleep(chance.uniform(0, span / 2) + chance.choice([0, span / 3]))
            if process.poll() is None:
                kill_tree(process) if chance.random() < 0.5 else process.kill()
                kills -= 1
            _, said = process.communicate()
            assert process.returncode in (0, -9), said
        verified += cli("verify", project.job, "--json").json["snapshots"]

    project.run()
    cli("verify", project.job)
    project.assert_as_fresh()
    return verified
