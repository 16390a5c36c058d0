"""Ungradable reasons, perceptual hashes, audit revisions, and the indexes that erasure uses."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("predictions", sa.Column("reason", sa.Text(), nullable=True))
    op.add_column("embeddings", sa.Column("fingerprint", sa.Text(), nullable=True))
    op.add_column("audits", sa.Column("revision", sa.Integer(), nullable=False, server_default="0"))
    for table, column, condition in (
        ("cases", "patient_id", sa.text("patient_id IS NOT NULL")),
        ("case_changes", "old", sa.text("field = 'patient_id' AND \"old\" IS NOT NULL")),
    ):
        op.create_index(
            f"ix_{table}_{column}",
            table,
            [column],
            sqlite_where=condition,
            postgresql_where=condition,
            postgresql_using="hash",
        )
