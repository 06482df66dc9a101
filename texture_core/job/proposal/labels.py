"""Find the labels, and how a table's rows name their images."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from texture_core.errors import UsageError
from texture_core.inputs.labels.header import Headers
from texture_core.inputs.labels.items import SourceInfo
from texture_core.inputs.labels.keys import header_key
from texture_core.inputs.labels.opening import open_labels
from texture_core.inputs.labels.reading import read_table
from texture_core.inputs.wells import COLUMN, ROW, WELL
from texture_core.job.proposal.trial import Table, Trial
from texture_core.job.spelling import spelling_questions
from texture_core.locations import open_binary
from texture_core.texts import plain
from texture_core.wording import classes_with_counts

Cells = Mapping[str, list[str]]
"""A table's first cells, by header."""

_TABLES = [
    f"{name}.{suffix}"
    for name in ("labels", "plate_map", "platemap")
    for suffix in ("csv", "xlsx", "tsv", "parquet")
]
_MOST_CLASS_FOLDERS = 100
_DICOM_KEYS = {
    "SOPInstanceUID": ("sopuid", "imageuid"),
    "SeriesInstanceUID": ("seriesuid",),
    "AccessionNumber": ("accession",),
    "StudyInstanceUID": ("studyuid",),
    "PatientID": ("patient", "mrn"),
}
"""From the narrowest, each with the gists of its usual headers."""
_LABELS = (
    r"labels?|(class|category|label)(name|label)?|target",
    r"diagnosis|findings?|phenotype|treatment|condition|genotype|compound|drug",
    r"outcome|response|result|grade|bodypart(examined)?",
)
_BOOKKEEPING = r".*(date|time|comment|note|remark).*|age|sex|gender|dob|reader|initials"
"""Headers of columns whose values repeat, but that are seldom what is to be learned."""
_PATIENTS = tuple(
    rf"(?:{who})(?:id|identifier|number|num|no|nr|code|name)?"
    for who in ("patient|subject|participant|mrn|pid|patid|subj", "case")
)
"""From the widest, since a patient may have several cases."""
_WITHIN_A_WELL = {"site", "field", "time", "z"}


def is_annotations(location: str) -> bool:
    is_folder = location and Path(location).is_dir() and any(Path(location).glob("*.geojson*"))
    return bool(is_folder or re.search(r"\.(geo)?json(\.gz)?$", location, re.IGNORECASE))


def labels_near(trial: Trial) -> str | None:
    """A table with a usual name, or the annotations that lie beside slides."""
    images = Path(trial.images["source"])
    tables = (folder / name for folder in (images, images.parent) for name in _TABLES)
    if not images.exists():
        return None
    if table := next(filter(Path.is_file, tables), None):
        return str(table)
    own = images.with_suffix(".geojson")
    if images.is_file():
        return str(own) if own.is_file() else None
    return str(images) if is_annotations(str(images)) else None


def from_table(trial: Trial, given: Table, cells: Cells) -> tuple[Table, list[str]]:
    """Return the first settings under which the table works, or raise the last refusal."""
    refusal = None
    for labels in _settings_to_try(trial, given, cells):
        try:
            lines = _tried(trial, labels)
        except UsageError as error:
            refusal = error
            continue
        if labels.get("label_column") != given.get("label_column"):
            column = labels["label_column"]
            others = ", ".join(name for name in _unjoined(trial, labels, cells) if name != column)
            remedy = f" To learn another ({others}), change label_column in the job file."
            lines.insert(1, f"The column {column!r} is taken for the label.{remedy * bool(others)}")
        labels = _grouped(trial, labels, cells)
        if column := _patient_column(trial, labels, cells):
            labels = labels | {"group_column": column}
            lines.append(
                f"The column {column!r} is taken for the group, so no model is tested on a patient "
                "whom it was trained on."
            )
        return labels, lines
    assert refusal
    raise refusal


def _settings_to_try(trial: Trial, given: Table, cells: Cells) -> Iterator[Table]:
    """The user's settings; then with a DICOM element to join on; then with a column to learn."""
    yield given
    labels = dict(given)
    if "match" not in given and trial.has_dicom:
        pairs = (
            (key, name)
            for key, fit in _DICOM_KEYS.items()
            for name in cells
            if header_key(name) in fit
        )
        if pair := next(pairs, None):
            labels["match"] = dict([pair])
            yield labels
    if "volumes" in trial.images and not {"match", "path_column"} & labels.keys():
        for name in [*cells][:1]:  # Such as Subject, before the columns that describe the cases.
            labels["path_column"] = name
            yield labels
    others = _unjoined(trial, labels, cells)
    if others != cells and "label_column" not in given and (column := _likely_label(others)):
        yield labels | {"label_column": column}


def _unjoined(trial: Trial, labels: Table, cells: Cells) -> Cells:
    """The columns that are not the images' metadata."""
    settings = trial.job(labels).labels
    assert settings
    names = (
        *_outline(trial, labels).metadata,
        *settings.match.values(),
        settings.path_column or "",
    )
    keys = {*map(header_key, names), WELL, ROW, COLUMN}
    return {name: values for name, values in cells.items() if header_key(name) not in keys}


def _likely_label(cells: Cells) -> str | None:
    """The column to learn, for a plate map or a list of studies that has none called label."""
    usual = [[name for name in cells if re.fullmatch(rank, plain(name))] for rank in _LABELS]
    if usual[0]:
        return None
    repeating = [name for name, own in cells.items() if 2 <= len(set(own)) <= len(own) / 2]
    repeating.sort(key=lambda name: _is_bookkeeping(name, cells[name]))
    return next(iter(usual[1] or usual[2] or repeating or [*cells] * (len(cells) == 1)), None)


def _is_bookkeeping(header: str, cells: list[str]) -> bool:
    are_dates = all(re.match(r"\d+[-/.]\d+[-/.]\d+", cell) for cell in cells)
    return are_dates or bool(re.fullmatch(_BOOKKEEPING, plain(header)))


def _tried(trial: Trial, labels: Table) -> list[str]:
    """What these settings give, in sentences. If they cannot work, that is a UsageError."""
    settings, outline = trial.job(labels).labels, _outline(trial, labels)
    assert settings and settings.file
    file = open_labels(settings.file, settings, outline)
    classes = trial.preview.table_classes(file, outline)
    unmatched = sum(file.classes().values()) - sum(classes.values())
    blank = classes.pop("", 0)
    rows = "Outlines" if is_annotations(settings.file) else "Rows"
    found = f"{rows} for each class: {classes_with_counts(classes)}."
    questions = [] if settings.continuous or settings.separator else spelling_questions(classes)
    if not classes:
        found = "It gives no label yet. `texture-core label` lets you give them in the browser."
    elif settings.continuous or settings.separator or len(settings.label_column) > 1:
        found = f"Rows with labels: {sum(classes.values()):,}."
    elif settings.classes:
        found += f" Only {' and '.join(settings.classes)} will be trained on."
    if blank:
        found += f" Rows with a blank label: {blank:,}."
    if unmatched:
        found += f" Rows that match no image: {unmatched:,}."
    if not (trial.preview.is_whole and file.goes_by_names):
        found += " `run` will match the rows to the images."
    joined = f", joined on {' and '.join(settings.match)}" if settings.match else ""
    return [f"The labels come from {labels['file']}{joined}.", found, *questions]


def _outline(trial: Trial, labels: Table) -> SourceInfo:
    options, source = trial.options(labels), trial.preview.source
    if source:
        return SourceInfo.of(source, options)
    where = trial.images["source"]
    return SourceInfo(where, options.pattern, options.tags, options.objects, bool(options.tile))


def _grouped(trial: Trial, labels: Table, cells: Cells) -> Table:
    """The fields of one well are alike whatever its label, so they must stay together."""
    parts = {*_outline(trial, labels).parts}
    by_well = "well" in parts and parts & _WITHIN_A_WELL and not _has_groups(labels, cells)
    return labels | {"group_column": "well"} if by_well else labels


def _has_groups(labels: Table, cells: Cells) -> bool:
    return "group_column" in labels or any(header_key(n) in ("group", "groups") for n in cells)


def _patient_column(trial: Trial, labels: Table, cells: Cells) -> str | None:
    """A column with no other use that names patients, some of them in several rows."""
    names = [name for rank in _PATIENTS for name in cells if re.fullmatch(rank, plain(name))]
    outline = _outline(trial, labels)
    if not names or _has_groups(labels, cells) or "group" in outline.parts:
        return None
    settings = trial.job(labels).labels
    assert settings and settings.file
    with suppress(UsageError), open_binary(settings.file) as file:
        content = file.read()
        unused = read_table(content, Headers(settings, outline)).header.unused
        for name in (name for name in names if name in unused):
            grouped = Headers(settings.model_copy(update={"group_column": name}), outline)
            groups = [*filter(None, read_table(content, grouped).columns["group"].to_pylist())]
            if 1 < len(set(groups)) < len(groups):
                return name
    return None


def _are_cases(folders: dict[str, int]) -> bool:
    """Whether the folders look like cases: one scan each, or numbered and with a few each."""
    each = sum(folders.values()) / max(len(folders), 1)
    return each < 2 or (each <= len(folders) and all(re.search(r"\d", name) for name in folders))


def from_folders(trial: Trial, given: Table) -> tuple[Table, list[str]]:
    if given.keys() & {"label_column", "dicom_tag"}:  # The labels are metadata.
        trial.job(given)
        return _grouped(trial, given, {}), []
    nothing = (
        "No labels were found, so the job will only measure the images. To classify them too, "
        "name a table under [labels], or label some with `texture-core label JOB`."
    )
    try:
        classes = trial.preview.folder_classes()
    except UsageError as error:
        return {}, [nothing, f"The subfolders give none: {error}."]
    if len(classes) > _MOST_CLASS_FOLDERS:
        return {}, [nothing, f"The {len(classes):,} subfolders seem too many to be classes."]
    if classes and ("volumes" in trial.images or trial.has_dicom) and _are_cases(classes):
        return {}, [nothing, "The subfolders seem to be cases, so they are not taken for classes."]
    if len(classes) < 2 or re.search(r"\{(plate|time|z)\}/", trial.images.get("pattern", "")):
        return {}, [nothing]
    seen = "" if trial.preview.is_whole else f" among {len(trial.preview.files):,} of the files"
    return _grouped(trial, given | {"folders": True}, {}), [
        f"The {len(classes)} subfolders are taken for classes; if they are not, edit [labels].",
        f"Classes{seen}: {classes_with_counts(classes)}.",
    ]
