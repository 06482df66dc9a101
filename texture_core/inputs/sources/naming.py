"""How people and programs name an image's mask and its thumbnail."""

from __future__ import annotations

import re

SEPARATORS = "_-. "

HEADER_SUFFIXES = (".nhdr", ".hdr")
"""The suffixes of the headers whose voxels are in a separate file."""
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", *HEADER_SUFFIXES)
MASK_SUFFIXES = (
    *(".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".npy", ".dcm", ".zarr"),
    *VOLUME_SUFFIXES,
)
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
SLIDE_SUFFIXES = (".svs", ".ndpi", ".scn", ".bif", ".qptiff")
READABLE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".npy", ".zarr"),
    *(".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", *SLIDE_SUFFIXES),
    *(".nii", ".nii.gz", ".nrrd", ".nhdr", *DICOM_SUFFIXES),
)
"""The usual suffixes of the images that can be read. Many other files end in .hdr too."""
_IMAGE_SUFFIXES = (
    *READABLE_SUFFIXES,
    *(".hdr", ".gif", ".webp", ".jp2", ".pgm", ".ppm", ".czi", ".nd2"),
)
_NOT_DICOM = (
    *{*_IMAGE_SUFFIXES} - {*DICOM_SUFFIXES},
    *(".txt", ".csv", ".tsv", ".xlsx", ".json", ".xml", ".html", ".md", ".pdf", ".toml", ".log"),
    *(".gz", ".zip", ".raw", ".mha", ".mhd", ".bval", ".bvec", ".exe", ".dll", "/"),
)
SEGMENTS_SUFFIX = ".seg.nrrd"
NO_RTSTRUCT = "an RTSTRUCT cannot serve as a mask, so convert it to DICOM SEG or NIfTI"

MASK_FOLDERS = (
    *("masks", "mask", "labels", "label", "segmentations", "segmentation", "seg"),
    *("annotations", "gt", "ground_truth"),
)
IMAGE_FOLDERS = ("images", "image", "imgs", "img")
THUMBNAIL_FOLDERS = ("thumbnails", "thumbs")

_REGIONS = ("tumor", "tumour", "lesion", "nodule", "roi", "voi", "gtv", "ctv", "ptv")
_HINTS = (
    *("mask", "seg", "label", "gt", "thumb", "annotations", "ground_truth"),
    *(f"{region}.n" for region in _REGIONS),  # .nii, .nrrd and .nhdr
)
"""The path of every mask and thumbnail has one of these, so most files need no further check."""
_WORDS = {"truth", "thumb", "thumbnail", *MASK_FOLDERS, *THUMBNAIL_FOLDERS}

_MASK_WORD = r"(?:cp_)?masks?|seg|(?:simple )?segmentations?|labels?|gt"
_MASK_AFTER = re.compile(rf"(.+?)[-_. ](?:{_MASK_WORD})(?:[-_ ]?\d{{1,3}})?", re.IGNORECASE)
_MASK_BEFORE = re.compile(r"mask[-_](.+)", re.IGNORECASE)
VOLUME_MARKS_BEFORE = ("mask", "Mask", "label", "labels", "seg", "segmentation")
_VOLUME_MASK_BEFORE = re.compile(rf"(?:{'|'.join(VOLUME_MARKS_BEFORE)})[-_](.+)")
# 3D Slicer saves Segmentation_1.seg.nrrd, and exports Segmentation-Segment_1-label.nrrd.
_MASK_ALONE = re.compile(
    rf"{_MASK_WORD}|segmentation(?:_\d)?(?:[-_.](?:seg|label)|-.+-label)", re.IGNORECASE
)
_BIDS_MASK = re.compile(r"(sub-.+?)(?:_(?:label|desc)-[a-zA-Z\d]+)*_(?:mask|d?seg)")
VOLUME_WORDS = ("image", "img", "volume")
_KIND_OF_VOLUME = re.compile(
    rf"^(?:{'|'.join(VOLUME_WORDS)})[-_]"
    r"|[-_](?:000\d|image|img|vol|volume|ct|pet|pt|mri?|t1(?:ce?|n|w|gd)?|t2[wf]?|flair|adc|dwi)$",
    re.IGNORECASE,
)
_MASK_OF_A_PART = re.compile(
    r"(.+)[-_](?!(?:no|non|with|without)[-_])[a-z]+[-_]masks?", re.IGNORECASE
)
_STARRED_WORD = re.compile(
    r"(?<![^/])[a-z]*\*[a-z\d]*[-_ /]+|[-_ .]?[a-z]*\*[a-z\d]*", re.IGNORECASE
)
_IMAGE_WORD = re.compile(r"^(?:image|img)[-_]|[-_](?:image|img)$", re.IGNORECASE)
# MetaXpress ends both names with a GUID, and not with the same one.
_THUMBNAIL_AFTER = re.compile(r"(.+)[-_. ]thumb(?:nail)?([0-9a-f][-0-9a-f]{3,})?", re.IGNORECASE)
_THUMBNAIL_BEFORE = re.compile(r"thumb(?:nail)?[-_](.+)()", re.IGNORECASE)


def stem_of(name: str) -> str:
    """A name without its suffix, which may be a double one.

    >>> stem_of("a.png"), stem_of("a.ome.tif"), stem_of("a.nii.gz"), stem_of("IM0001")
    ('a', 'a', 'a', 'IM0001')
    """
    stem = name.rpartition(".")[0] or name
    return stem[:-4] if stem[-4:].lower() in (".ome", ".nii") else stem


def stems_of(name: str) -> tuple[str, ...]:
    """The whole name and then its stem. A DICOM name such as 1.2.840.17 has no true suffix."""
    stem = stem_of(name)
    return (name,) if stem == name else (name, stem)


def may_be_mask(name: str) -> bool:
    return name.lower().endswith(MASK_SUFFIXES) or "." not in name[1:]


def may_be_image(name: str) -> bool:
    suffix = name[1:].rpartition(".")[2]
    return name.lower().endswith(_IMAGE_SUFFIXES) or suffix == name[1:] or suffix.isdigit()


def is_volume(name: str) -> bool:
    return name.lower().endswith(VOLUME_SUFFIXES)


def may_be_dicom(name: str) -> bool:
    """A DICOM file may have any suffix or none, so only another format's rules it out."""
    return not name.lower().endswith(_NOT_DICOM) and "\n" not in name


def may_be_companion(path: str) -> bool:
    return any(map(path.lower().__contains__, _HINTS))


def names_companions(pattern: str) -> bool:
    """Whether a pattern or a path has a word that stands for masks or thumbnails.

    >>> names_companions("*_mask.png"), names_companions("labelled/")
    (True, False)
    """
    return not _WORDS.isdisjoint(re.findall("[a-z]+", pattern.lower()))


def masked_stem(name: str) -> str | None:
    """The stem of the image that this name is the mask of, or None if it has no mark of a mask.

    >>> [masked_stem(name) for name in ("a_mask.png", "a_cp_masks.tif", "mask_a.png", "a.png")]
    ['a', 'a', 'a', None]
    """
    stem, before = stem_of(name), _VOLUME_MASK_BEFORE if is_volume(name) else _MASK_BEFORE
    match = _MASK_AFTER.fullmatch(stem) or before.fullmatch(stem)
    return match[1] if match else None


def bids_stem(name: str) -> str | None:
    """What a mask that is named by BIDS's rules has in common with its scan.

    >>> bids_stem("sub-01_ses-1_label-lesion_mask.nii.gz")
    'sub-01_ses-1'
    """
    match = _BIDS_MASK.fullmatch(stem_of(name)) if is_volume(name) else None
    return match[1] if match else None


def is_surely_mask(name: str) -> bool:
    """Whether 3D Slicer's or BIDS's naming makes this a mask, wherever its scan may be."""
    return name.lower().endswith(SEGMENTS_SUFFIX) or bool(bids_stem(name))


def names_a_region(name: str, *, unmarked: bool) -> bool:
    """Whether this is a volume's mask that is named after what it marks, and not after a scan.

    With ``unmarked``, a usual region needs no word such as "mask".

    >>> [names_a_region(n, unmarked=True) for n in ("liver.seg.nrrd", "GTV.nii", "p2_mask.nii")]
    [True, True, False]
    """
    if not is_volume(name):
        return False
    if (stem := masked_stem(name)) is None:
        return unmarked and stem_of(name).lower() in _REGIONS
    return not (re.search(r"\d", stem) or _KIND_OF_VOLUME.search(f"_{stem}"))


def masks_its_folder(folder: str, name: str) -> bool:
    """Whether this is named as the mask of every volume in its folder.

    >>> [masks_its_folder("a/p1/", name) for name in ("seg.nrrd", "p1_mask.nii", "p2_mask.nii")]
    [True, True, False]
    """
    is_alone = bool(_MASK_ALONE.fullmatch(stem_of(name)))
    return is_alone or masked_stem(name) == folder[:-1].rpartition("/")[2]


def case_of(stem: str) -> str:
    """A volume's stem without the word that says which of a case's images it is.

    >>> case_of("p1_0000"), case_of("p1_flair"), case_of("volume-7"), case_of("p1_2019")
    ('p1', 'p1', '7', 'p1_2019')
    """
    return _KIND_OF_VOLUME.sub("", stem, count=1)


def partly_masked_stem(name: str) -> str | None:
    """The ``a`` of ``a_nuclei_mask.png``."""
    match = _MASK_OF_A_PART.fullmatch(stem_of(name))
    return match[1] if match else None


def without_image_word(stem: str) -> str:
    """``7_image`` and ``img_7`` go with ``7_mask`` and ``mask_7``."""
    return _IMAGE_WORD.sub("", stem)


def with_image_words(stem: str) -> list[str]:
    marks = [(word, separator) for word in ("image", "img") for separator in "_-"]
    return [form for word, gap in marks for form in (stem + gap + word, word + gap + stem)]


def without_stars(path: str) -> str:
    """What a mask that serves all channels is likely named after.

    >>> [without_stars(p) for p in ("A01_s1_w*.tif", "Channel*-A-01.tif", "p/*/A1f0d*.tif")]
    ['A01_s1.tif', 'A-01.tif', 'p/A1f0.tif']
    """
    return _STARRED_WORD.sub("", path)


def thumbnailed_stem(name: str) -> tuple[str, str] | None:
    """The stem of the image that this is a thumbnail of, and any id after the word "thumb"."""
    stem = stem_of(name)
    match = _THUMBNAIL_AFTER.fullmatch(stem) or _THUMBNAIL_BEFORE.fullmatch(stem)
    return (match[1], match[2] or "") if match else None


def swap_word(name: str, old: tuple[str, ...], new: tuple[str, ...]) -> list[str]:
    """A folder's name with one of the ``old`` words replaced by each new one, in the usual cases.

    >>> swap_word("train_Masks", ("masks",), ("images",))
    ['train_images', 'train_Images', 'train_IMAGES']
    """
    match = re.search(f"(?<![A-Za-z])(?i:{'|'.join(old)})(?![a-z])", name)
    if match is None:
        return []
    words = (form for word in new for form in (word, word.title(), word.upper()))
    return [name[: match.start()] + word + name[match.end() :] for word in words]
