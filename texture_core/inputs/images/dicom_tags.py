"""The DICOM keywords that a job names, for labels or as metadata."""

from difflib import get_close_matches

from texture_core.errors import UsageError

_NOT_TEXT = ("SQ", "O", "UN", "NONE")


def keyword_of(name: str) -> str | None:
    """The element that a name such as "Accession Number" spells, if there is one."""
    from pydicom.datadict import keyword_dict

    letters = "".join(filter(str.isalnum, name)).lower()
    return next((known for known in keyword_dict if known and known.lower() == letters), None)


def check_dicom_tag(keyword: str) -> str:
    """Return ``keyword`` if it names an element that holds text, else raise ``UsageError``."""
    from pydicom.datadict import dictionary_VR, keyword_dict

    if not keyword or keyword not in keyword_dict:
        by_case = {known.lower(): known for known in keyword_dict}
        nearest = get_close_matches(keyword.lower().replace(" ", ""), by_case, n=1)
        hint = by_case[nearest[0]] if nearest else ""
        advice = f"did you mean {hint!r}?" if hint else "give one such as 'BodyPartExamined'"
        raise UsageError(f"unknown DICOM keyword {keyword!r}; {advice}")
    if dictionary_VR(keyword).startswith(_NOT_TEXT):
        raise UsageError(f"DICOM's {keyword} holds no text or number, so it cannot be used")
    return keyword
