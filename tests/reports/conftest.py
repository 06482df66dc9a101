import pytest

from tests.support.in_process import with_partitions_of, without_cluster
from tests.support.project import CLASSES, Project, texture


@pytest.fixture(scope="session")
def dishes(tmp_path_factory):
    """Six folders of four images. The first three of each have a class and a number."""
    project, rows = Project(tmp_path_factory.mktemp("dishes")), []
    for dish in range(6):
        for k in range(4):
            name, kind = f"dish{2 * dish + 1}/{k}.png", (dish + (k == 3)) % 2
            project.put(name, texture(CLASSES[kind], 4 * dish + k))
            rows += [f"{name},{('id', '=items')[kind]},{10 * kind + k + dish / 4}"] * (k < 3)
    project.label(*rows, header="path,kind,dose")
    labels = {"file": "labels.csv", "label_column": ["kind", "dose"], "continuous": ["dose"]}
    with pytest.MonkeyPatch.context() as patch:
        without_cluster(patch)
        with_partitions_of(patch, 6)
        project.configure(labels=labels, model={"classifier": "linear"}).run()
    return project
