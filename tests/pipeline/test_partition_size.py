"""Nothing that users see depends on how the tables are partitioned."""

import numpy as np
import pytest
import tifffile

from tests.support.project import ROUGHNESS, assert_same, cli
from tests.support.studies import KINDS, exported, picture, relabel, three_classes
from texture_core.store.tables import partitions

TABLES = ("items", "features", "predictions", "errors", "suspects", "duplicates")


def two_nights(folder):
    project = three_classes(folder)
    planes = np.stack([picture("noise", 40 + k) for k in range(12)])
    tifffile.imwrite(project.images / "m.tif", planes, photometric="minisblack")
    project.put("copy.png", picture("down", 1))
    (project.images / "empty.png").touch()
    labels = project.labels | {"m.tif#10": "noise", "down/2.png": "noise", "empty.png": "down"}
    relabel(project, labels).run(status=3)
    for k in range(9):
        project.put(f"down/1{k}.png", picture(KINDS[k % 3], 60 + k))
    for k in range(5):
        (project.images / f"across/{k}.png").unlink()
    summary = project.run()
    said = [
        {key: summary[key] for key in summary.keys() - {"run", "store", "seconds"}},
        cli("compare", project.job, "--family", ROUGHNESS["kind"], "--json").json,
        cli("audit", project.job, "--json").json,
        *(
            cli("search", project.job, *query, "-k", 50, "--json").json
            for query in (["m.tif#2", "--other-groups"], ["copy.png", "--label", "down"])
        ),
    ]
    tables = {name: exported(project, name) for name in TABLES}
    return len(project.open().snapshot.partitions), said, tables


@pytest.mark.slow
def test_tiny_partitions_give_what_one_gives(tmp_path, monkeypatch):
    one, said, tables = two_nights(tmp_path / "one")
    monkeypatch.setenv("TEXTURE_CORE_PARTITION_SIZE", "4")
    monkeypatch.setattr(partitions, "SIZE", 4)
    many, said_by_many, tables_of_many = two_nights(tmp_path / "many")
    assert one == 1 and many > 6
    assert said_by_many == said
    assert_same(tables_of_many, tables)
