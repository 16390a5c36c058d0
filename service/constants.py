"""Constants that several layers share. Imports nothing, so that `--help` is fast."""

PACKAGED_MODEL = "glaucoma-1"
MAX_AGE = 125
DICOM_PREAMBLE_LENGTH, DICOM_MAGIC = 128, b"DICM"
ISSUER_SEPARATOR = "^^^"
"""Joins a DICOM patient id to its issuer, as in HL7: `123^^^NORTH`."""

FAIRVLMED_GROUPS = {
    "race": ("Asian", "Black", "White"),
    "gender": ("Female", "Male"),
    "ethnicity": ("Non-Hispanic", "Hispanic"),
    "language": ("English", "Spanish", "Other"),
    "maritalstatus": ("Married", "Single", "Divorced", "Widowed", "Separated"),
}
"""Group names of Harvard-FairVLMed, indexed by integer code. The code -1 means unknown."""
