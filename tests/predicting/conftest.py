import numpy as np
import pytest

from tests.support.in_process import without_cluster
from tests.support.project import Project, cli, texture


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """A project that has run, with its model in `project.model`. Tests leave it as it is."""
    project = Project(tmp_path_factory.mktemp("trained")).with_images()
    project.configure(
        images={"source": "images", "max_side": 24},
        features=[{"kind": "layout"}, {"kind": "jets"}],
        model={"classifier": "linear", "review_below": 0.99},
    )
    project.put("outsized.png", np.tile(texture("down", 0), (4, 4)))
    project.put_planes("stack.tif", [20, 21])
    with pytest.MonkeyPatch.context() as patch:
        without_cluster(patch)
        project.run()
    project.model = project.folder / "model.npz"
    cli("export", project.job, "model", project.model)
    return project
