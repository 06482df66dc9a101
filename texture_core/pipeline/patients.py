"""Patients are known to the store only by a keyed hash, whose key is kept elsewhere."""

from __future__ import annotations

import hmac
import os
import secrets
from dataclasses import dataclass, field
from functools import cache

from texture_core.store.backend import Files

KEY_VARIABLE = "TEXTURE_CORE_PATIENT_KEY"


@dataclass(frozen=True)
class PatientKey:
    secret: bytes = field(repr=False)

    @property
    def prefix(self) -> str:
        """Starts every pseudonym, so that one made under another key is noticed and redone."""
        return f"patient-{self._hash('')[:4]}-"

    def pseudonym(self, patient: str | None) -> str:
        return self.prefix + self._hash(patient)[:16] if patient else ""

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
