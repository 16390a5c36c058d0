"""Response models of the administration endpoints."""

from pydantic import BaseModel, Field


class Erasure(BaseModel):
    """A committed erasure: nothing that it counts can be read any more."""

    cases: int = Field(
        description="Cases deleted with their history, predictions, embeddings and thumbnails."
    )
    audit_rows: int = Field(description="Rows removed from stored audits.")
    audits_recomputed: list[str] = Field(
        description="The ids of audits that were recomputed, because a small group exposed an erased patient."
    )
    audits_deleted: list[str] = Field(description="The ids of such audits that could not be recomputed.")
    not_found: list[str] = Field(default=[], description="The `patient_ids` that matched nothing.")
    other_issuers: list[str] = Field(
        default=[], description="Stored ids that were not erased, and add a DICOM issuer to one that was."
    )
    purged: bool | None = Field(
        default=None,
        description="Whether the data is also gone from SQLite's files. If false, a backup, a long read or a "
        "full disk delays that, and the service finishes it by itself. Null on PostgreSQL.",
    )
