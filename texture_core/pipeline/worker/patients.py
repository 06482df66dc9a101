"""Patients and studies are known to the store only by a keyed hash, whose key is kept elsewhere."""

from __future__ import annotations

import hmac
import os
import secrets
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from texture_core.store.backend import Files
from texture_core.store.tables.rows import Flags, flags

KEY_VARIABLE = "TEXTURE_CORE_PATIENT_KEY"


@dataclass(frozen=True)
class PatientKey:
    secret: bytes = field(repr=False)

    @property
    def name(self) -> str:
        """A tag in every pseudonym, by which one from another key is noticed and made again."""
        return self._hash("")[:4]

    def pseudonym(self, kind: Literal["patient", "study"], text: str | None) -> str:
        return f"{kind}-{self.name}-{self._hash(text)[:16]}" if text else ""

    def made(self, items: pa.Table) -> Flags:
        """Flag the rows whose pseudonyms, if they have any, were made with this key."""
        ours = f"^$|^[a-z]+-{self.name}-"
        patients, studies = (pc.match_substring_regex(items[f], ours) for f in ("patient", "study"))
        return flags(patients) & flags(studies)

    def _hash(self, text: str) -> str:
        return hmac.new(self.secret, text.encode(errors="replace"), "sha256").hexdigest()


def patient_key() -> PatientKey:
    return PatientKey(os.environ.get(KEY_VARIABLE, "").encode() or _users_secret())


@cache
def _users_secret() -> bytes:
    from platformdirs import user_config_dir

    folder = Files.at(user_config_dir("texture-core"))
    fresh = secrets.token_hex(32).encode()
    try:
        if not folder.exists("patient.key"):
            folder.create("patient.key", fresh)
        return folder.read("patient.key")
    except OSError:  # no home to keep it in: grouping stays right, and each run rereads DICOM files
        return fresh
