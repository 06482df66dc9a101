"""Follow labelled items from one run to the next by their fingerprints, since ids can pass on."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.errors import UsageError
from texture_core.inputs.labels.fingerprints import Present
from texture_core.store.tables import rows
from texture_core.store.tables.results import result_keys, results_for
from texture_core.texts import one_array, positions


def centres_of(table: pa.Table) -> NDArray[np.float64]:
    centres = np.column_stack([table[axis].to_numpy() for axis in "xyz"])
    return np.where(table["object"].to_numpy()[:, None] > 0, centres, np.nan)


def present_in(table: pa.Table) -> Present:
    """The rows of a table of ``LabelRow``. Nothing finds one that is not usable."""
    table = rows.changed(table, ~rows.flags(table["usable"]), id="", digest="0" * 32, object=0)
    contents = result_keys(table)["content"].to_numpy().view(np.uint64)
    return Present(one_array(table["id"]), contents, lambda chosen: centres_of(table.take(chosen)))


def refuse_renumbered(then: pa.Table, now: pa.Table, label_file: str) -> None:
    """Stop if an object has traded its label for the one that its new number had before."""
    if "object" not in then.column_names:
        return
    old, new = present_in(then), present_in(now)
    changed = np.flatnonzero(results_for(_keys(old), _keys(new)) < 0)
    ids = old.ids.take(changed).to_pylist()
    found = new.follow(ids, old.fingerprints(changed))
    is_there = found >= 0
    changed, found, id_stays = changed[is_there], found[is_there], new.rows(ids)[is_there] >= 0
    last_holders = positions(new.ids.take(found), old.ids)
    for field in {*then.column_names} & {*now.column_names}:
        if field.partition(":")[0] == "listed":
            was, label = np.append(then[field].to_numpy(), ""), now[field].take(found).to_numpy()
            is_traded = (label != was[changed]) & (label == was[last_holders])
            for k in np.flatnonzero(is_traded & (id_stays | (label != ""))):
                raise UsageError(
                    f"objects have been numbered anew, but {label_file} still has the old numbers: "
                    f"what was {old.ids[changed[k]]} is now {new.ids[found[k]]}. Correct the "
                    "numbers, or put the old masks back. If the labels are right as they are, add "
                    "--accept-model."
                )


def _keys(present: Present) -> pa.Table:
    return pa.table({"id": present.ids, "content": present.contents.view(np.int64)})
