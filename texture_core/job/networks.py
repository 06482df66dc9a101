"""A store and its pretrained networks: it stays on their weights, and keeps a copy of them.

Workers read that copy, so they need neither the Hub nor a shared home folder.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from texture_core.features import Feature, Network
from texture_core.features.networks import weights
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot, StoredRecipe
from texture_core.store.pieces import MODELS, read_blob, write_blob


def networks_of(features: Iterable[Feature]) -> list[Network]:
    return [feature.family for feature in features if isinstance(feature.family, Network)]


def with_networks(
    features: Iterable[Feature], change: Callable[[Network], Network]
) -> tuple[Feature, ...]:
    return tuple(
        replace(f, family=change(f.family)) if isinstance(f.family, Network) else f
        for f in features
    )


def as_built(recipe: StoredRecipe, start: str, notes: list[str], network: Network) -> Network:
    """Pin a network to the weights that the store's recipe has for it, or else to today's."""
    for table in (stored.table for stored in recipe.features):
        is_same = table["kind"] == network.kind and table["model"] == network.model
        pins = ("revision", "digest", "width")
        if is_same and all(getattr(network, key) in (None, table[key]) for key in pins):
            folder = weights.own_folder(network.model, start)
            if folder and weights.digest_of(weights.read_folder(folder)) != table["digest"]:
                notes.append(
                    f"{folder} now holds other weights, and the store stays on those that it was "
                    "built with. `texture-core run --upgrade` moves to them, and extracts again."
                )
            return network.model_copy(update={key: table[key] for key in pins}).pinned(start)
    weights.require_extra()
    return network.pinned(start)


def keep(files: Files, draft: Snapshot, features: Iterable[Feature]) -> Snapshot:
    """Copy these features' networks into the draft, and drop the copies that no model uses."""
    used = {f.table.get("digest") for m in draft.models.values() for f in m.recipe.features}
    copies = {digest: paths for digest, paths in draft.networks.items() if digest in used}
    for network in networks_of(features):
        digest = str(network.digest)
        copies[digest] = (copies | draft.networks).get(digest) or {
            name: write_blob(files, MODELS, content, PurePath(name).suffix)
            for name, content in network.files().items()
        }
    return draft.but(networks=copies)


def readers(files: Files, snapshot: Snapshot) -> dict[str, weights.Reader]:
    """Return a reader for each network that the store has a copy of, by digest."""
    return {digest: partial(_read, files, paths) for digest, paths in snapshot.networks.items()}


def reading(
    copies: Mapping[str, weights.Reader], features: Iterable[Feature]
) -> tuple[Feature, ...]:
    """The features, whose networks are read from ``copies`` where those have them."""

    def from_copy(network: Network) -> Network:
        read = copies.get(str(network.digest))
        return network.reading(read) if read else network

    return with_networks(features, from_copy)


def for_prediction(
    features: Iterable[Feature], store: tuple[Files, Snapshot] | None, start: str, trust: bool
) -> tuple[Feature, ...]:
    """Prepare features that someone else may have chosen, so that a download needs ``trust``."""
    wary = with_networks(features, lambda one: one.reading(partial(one.fetch, start, trust=trust)))
    return reading(readers(*store) if store else {}, wary)


def _read(files: Files, paths: Mapping[str, str]) -> weights.Weights:
    return {name: read_blob(files, path) for name, path in paths.items()}
