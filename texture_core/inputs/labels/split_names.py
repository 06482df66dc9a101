"""Names of splits and folds, such as `training_set`, `seg_test`, `val2017` and `fold_0`."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from texture_core.errors import UsageError
from texture_core.texts import Texts, one_array

TRAIN, TEST, VALIDATION, UNLABELLED, FOLD = "train", "test", "validation", "unlabelled", "fold"

# Such words say nothing about what is in the images.
_FILLER = r"(?:data(?:sets?)?|sets?|images?|imgs?|pictures?|photos?|files?|folder|dir|split)"
_ROLES = {
    TRAIN: r"train(?:ing|val)?",
    TEST: r"test(?:ing|s)?|holdout|heldout",
    VALIDATION: r"val(?:id|idate|idation)?|dev|eval(?:uation)?",
    UNLABELLED: r"pred(?:ict|ictions?)?|inference|unlabell?ed",
    FOLD: r"k?folds?|cv|crossval(?:idation)?|split|partition|subset",
}
_ROLE = re.compile(
    "|".join(f"{_FILLER}?(?P<{role}>{words}){_FILLER}?" for role, words in _ROLES.items())
)
_ANY_ROLE = re.compile("|".join(_ROLES.values()))
# These cut a collection up as folds do, but the parts or batches may also be what is told apart.
_PIECE = re.compile(r"(part|batch|set|shard|chunk)[\W_]*\d+$")


class SplitName(NamedTuple):
    role: str
    rest: tuple[str, ...]
    """Its other words, without numbers and filler: `seg` in `seg_train`, `tube` in `test_tube`."""
    is_everyday: bool
    """Whether it is one bare word, which could as well be a class: `train`, `test`, `valid`."""


def parse(name: str) -> SplitName | None:
    """The role that a name has if it is that of a split or a fold.

    >>> parse("seg_train").role, parse("ValSet").role, parse("cv-2").role, parse("testis")
    ('train', 'validation', 'fold', None)
    """
    if not _ANY_ROLE.search(name.lower()):
        piece = _PIECE.search(name.lower())
        return SplitName(FOLD, (piece[1],), False) if piece else None
    words = _words(name)
    roles = {word: str(found.lastgroup) for word in words if (found := _ROLE.fullmatch(word))}
    rest = tuple(word for word in words if word not in roles and not is_filler(word))
    splits = set(roles.values()) - {FOLD}
    if splits == {TRAIN, VALIDATION}:
        splits = {TRAIN}
    if len(splits) == 1:
        role = splits.pop()
        return SplitName(role, rest, bool(re.fullmatch(_ROLES[role], name.lower())))
    # A fold has a number or a letter. Without one, it is more likely a fold in tissue.
    marks = [word for word in words if word.isdigit() or len(word) == 1]
    if roles and not splits and marks:
        return SplitName(FOLD, tuple(word for word in rest if word not in marks), False)
    return None


def is_filler(name: str) -> bool:
    return all(word.isdigit() or re.fullmatch(_FILLER, word) for word in _words(name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def role_of_cell(name: str) -> str:
    """The role that a cell in a table's split column gives, or nothing for an empty one."""
    if not name:
        return ""
    found = parse(name)
    if not found or found.rest or found.role not in (TRAIN, TEST, VALIDATION):
        raise UsageError(f"the split {name!r} is neither train nor test; correct or blank it")
    return found.role


def as_splits(roles: Collection[str]) -> Texts:
    """Map each role to train or test.

    Validation images are the test set if there is no other. Otherwise they are trained on.
    """
    held_out = TEST if TEST in roles else VALIDATION
    return one_array([role and (TEST if role == held_out else TRAIN) for role in roles])
