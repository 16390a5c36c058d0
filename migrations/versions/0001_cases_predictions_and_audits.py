"""Cases, predictions, audits, cluster runs and keys."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("key", Key, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scopes", sa.JSON(), nullable=False),
        sa.Column("datasets", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_api_keys")),
        sa.UniqueConstraint("id", name=op.f("uq_api_keys_id")),
        sa.UniqueConstraint("secret_hash", name=op.f("uq_api_keys_secret_hash")),
    )
    op.create_table(
        "audits",
        sa.Column("key", Key, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_audits")),
        sa.UniqueConstraint("id", name=op.f("uq_audits_id")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "datasets",
        sa.Column("key", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scope_check", sa.Boolean(), nullable=False),
        sa.Column("keep_thumbnails", sa.Boolean(), nullable=False),
        sa.Column("erasures", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_datasets")),
        sa.UniqueConstraint("name", name=op.f("uq_datasets_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "encoders",
        sa.Column("key", Key, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("dimension", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_encoders")),
        sa.UniqueConstraint("id", name=op.f("uq_encoders_id")),
    )
    op.create_table(
        "model_versions",
        sa.Column("key", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.Column("warning", sa.Text(), nullable=True),
        sa.Column("fitted", sa.Boolean(), nullable=False),
        sa.Column("card", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_model_versions")),
        sa.UniqueConstraint("name", "version", name=op.f("uq_model_versions_name_version")),
    )
    op.create_table("write_probes", sa.Column("filler", sa.LargeBinary(), nullable=False))
    op.create_table(
        "audit_rows",
        sa.Column("audit_key", Key, nullable=False),
        sa.Column("parquet", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["audit_key"], ["audits.key"], name=op.f("fk_audit_rows_audit_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("audit_key", name=op.f("pk_audit_rows")),
    )
    op.create_table(
        "cases",
        sa.Column("key", Key, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("dataset_key", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=True),
        sa.Column("label", sa.SmallInteger(), nullable=True),
        sa.Column("date", sa.Date(), nullable=True),
        sa.Column("attributes", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_key"], ["datasets.key"], name=op.f("fk_cases_dataset_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_cases")),
        sa.UniqueConstraint("id", name=op.f("uq_cases_id")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("cases", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_cases_dataset_key_file_name"), ["dataset_key", "file_name"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_cases_dataset_key_key"), ["dataset_key", "key"], unique=False)

    op.create_table(
        "cluster_runs",
        sa.Column("key", Key, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("dataset_key", Key, nullable=False),
        sa.Column("encoder_key", Key, nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=True),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("summary", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_key"], ["datasets.key"], name=op.f("fk_cluster_runs_dataset_key"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["encoder_key"], ["encoders.key"], name=op.f("fk_cluster_runs_encoder_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_cluster_runs")),
        sa.UniqueConstraint("id", name=op.f("uq_cluster_runs_id")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("cluster_runs", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_cluster_runs_dataset_key"), ["dataset_key"], unique=False)
        batch_op.create_index(batch_op.f("ix_cluster_runs_status"), ["status"], unique=False)

    op.create_table(
        "embeddings",
        sa.Column("key", Key, nullable=False),
        sa.Column("encoder_key", Key, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["encoder_key"], ["encoders.key"], name=op.f("fk_embeddings_encoder_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_embeddings")),
        sa.UniqueConstraint("encoder_key", "digest", name=op.f("uq_embeddings_encoder_key_digest")),
    )
    op.create_table(
        "case_changes",
        sa.Column("key", Key, nullable=False),
        sa.Column("case_key", Key, nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("old", sa.Text(), nullable=True),
        sa.Column("new", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["case_key"], ["cases.key"], name=op.f("fk_case_changes_case_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_case_changes")),
    )
    with op.batch_alter_table("case_changes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_case_changes_case_key"), ["case_key"], unique=False)

    op.create_table(
        "case_embeddings",
        sa.Column("case_key", Key, nullable=False),
        sa.Column("encoder_key", Key, nullable=False),
        sa.Column("embedding_key", Key, nullable=False),
        sa.ForeignKeyConstraint(
            ["case_key"], ["cases.key"], name=op.f("fk_case_embeddings_case_key"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["embedding_key"],
            ["embeddings.key"],
            name=op.f("fk_case_embeddings_embedding_key"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["encoder_key"], ["encoders.key"], name=op.f("fk_case_embeddings_encoder_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("case_key", "encoder_key", name=op.f("pk_case_embeddings")),
    )
    with op.batch_alter_table("case_embeddings", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_case_embeddings_embedding_key"), ["embedding_key"], unique=False)

    op.create_table(
        "cluster_members",
        sa.Column("run_key", Key, nullable=False),
        sa.Column("case_key", Key, nullable=False),
        sa.Column("cluster", sa.Integer(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("typical_rank", sa.Integer(), nullable=True),
        sa.Column("added_later", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["case_key"], ["cases.key"], name=op.f("fk_cluster_members_case_key"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["run_key"], ["cluster_runs.key"], name=op.f("fk_cluster_members_run_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_key", "case_key", name=op.f("pk_cluster_members")),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("cluster_members", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_cluster_members_case_key"), ["case_key"], unique=False)

    op.create_table(
        "cluster_models",
        sa.Column("run_key", Key, nullable=False),
        sa.Column("npz", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_key"], ["cluster_runs.key"], name=op.f("fk_cluster_models_run_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_key", name=op.f("pk_cluster_models")),
    )
    op.create_table(
        "predictions",
        sa.Column("dataset_key", Key, nullable=False),
        sa.Column("model_key", Key, nullable=False),
        sa.Column("case_key", Key, nullable=False),
        sa.Column("embedding_key", Key, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("trained_on", sa.Boolean(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("precision", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["case_key"], ["cases.key"], name=op.f("fk_predictions_case_key"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["dataset_key"], ["datasets.key"], name=op.f("fk_predictions_dataset_key"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["model_key"], ["model_versions.key"], name=op.f("fk_predictions_model_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset_key", "model_key", "case_key", name=op.f("pk_predictions")),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("predictions", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_predictions_case_key"), ["case_key"], unique=False)
        batch_op.create_index(
            "ix_predictions_trained_on",
            ["dataset_key", "model_key", "trained_on"],
            unique=False,
            sqlite_where=sa.text("trained_on = 1"),
            postgresql_where=sa.text("trained_on"),
        )

    op.create_table(
        "thumbnails",
        sa.Column("case_key", Key, nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["case_key"], ["cases.key"], name=op.f("fk_thumbnails_case_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("case_key", name=op.f("pk_thumbnails")),
    )
