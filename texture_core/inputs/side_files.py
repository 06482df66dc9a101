"""Files and folders that operating systems and tools leave beside the pictures."""

_NAMES = frozenset(
    {
        "$recycle.bin",
        ".appledouble",
        ".ds_store",
        ".fseventsd",
        ".git",
        ".ipynb_checkpoints",
        ".snapshot",
        ".snapshots",
        ".spotlight-v100",
        ".temporaryitems",
        ".thumbnails",
        ".zfs",
        "#recycle",
        "#snapshot",
        "@eadir",
        "__macosx",
        "__pycache__",
        "desktop.ini",
        "ehthumbs.db",
        "lost+found",
        "system volume information",
        "thumbs.db",
    }
)
STAGES_SUFFIX = ".texture-core.png"
"""The suffix of the picture that `inspect` writes, often beside the images."""
EDITS_SUFFIX = ".labelling.csv"
"""The suffix of the labelling page's file. The names of its lock and its drafts contain it too."""
_PREFIXES = ("._", "~$", ".~lock.", ".nfs", ".trash")


def is_side_file(name: str) -> bool:
    """Whether a file or folder of this name holds only previews, metadata or discarded copies."""
    name = name.lower()
    is_ours = name.endswith(STAGES_SUFFIX) or EDITS_SUFFIX in name
    return is_ours or name in _NAMES or name.startswith(_PREFIXES)
