"""Case metadata embedded in an image file."""

import datetime
from dataclasses import dataclass, field

from service.constants import MAX_AGE


@dataclass(frozen=True)
class ImageTags:
    """The patient id, date and attributes read from a file. Never includes a name or a birth date."""

    patient_id: str | None = None
    date: datetime.date | None = None
    attributes: dict[str, str] = field(default_factory=dict)


def build_age_attribute(years: float) -> dict[str, str]:
    """Return {"age": years}, or an empty dict if `years` is outside [0, MAX_AGE]."""
    return {"age": f"{years:g}"} if 0 <= years <= MAX_AGE else {}
