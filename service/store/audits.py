"""Audits: immutable records of a result and its input rows."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from service.errors import NotFoundError
from service.store.schema import audit_rows, audits
from service.store.statements import build_in_clause, count_rows, insert_if_absent, insert_rows, select_fields


@dataclass(frozen=True)
class AuditEntry:
    key: int
    id: str
    kind: Literal["audit", "comparison", "series"]
    dataset: str | None
    verdict: str | None
    created_at: dt.datetime
    revision: int
    """Incremented whenever the audit is overwritten."""


_SELECT = select_fields(audits, AuditEntry)


def insert_audit(
    connection: sa.Connection, parts: Mapping[int, bytes], *, id: str, **values: str | None
) -> AuditEntry:
    """Insert the audit with `parts` and column `values` unless `id`, a content hash, exists. Return its entry."""
    insert_if_absent(connection, audits, id=id, **values)
    entry = get_audit(connection, id)
    if not count_rows(connection, audit_rows, audit_rows.c.audit_key == entry.key):
        _insert_parts(connection, entry, parts)
    return entry


def get_audit(connection: sa.Connection, id: str) -> AuditEntry:
    """Return the entry of the audit `id`. Raises `NotFoundError` if it does not exist."""
    if row := connection.execute(_SELECT.where(audits.c.id == id)).first():
        return AuditEntry(*row)
    raise NotFoundError(
        f"There is no audit with the id {id!r}. GET /audits lists the valid ids.", code="audit_not_found"
    )


def load_result(connection: sa.Connection, entry: AuditEntry) -> str:
    """Return the audit's response as JSON text."""
    if (result := connection.scalar(sa.select(audits.c.result).where(audits.c.key == entry.key))) is None:
        raise _build_erased_error(entry)
    return str(result)


def load_parts(connection: sa.Connection, entry: AuditEntry) -> list[bytes]:
    """Return the audit's input rows as consecutive Parquet files."""
    query = sa.select(audit_rows.c.parquet).where(audit_rows.c.audit_key == entry.key)
    if not (parts := list(connection.scalars(query.order_by(audit_rows.c.part)))):
        raise _build_erased_error(entry)
    return parts


def overwrite_audit(
    connection: sa.Connection,
    entry: AuditEntry,
    parts: Mapping[int, bytes],
    values: Mapping[str, str | None],
    *,
    keep_other_parts: bool,
) -> None:
    """Replace the `parts`, by index, and column `values` of `entry`. Call only to erase or restore rows."""
    update = audits.update().where(audits.c.key == entry.key)
    connection.execute(update.values(revision=audits.c.revision + 1, **values))
    is_replaced = build_in_clause(connection, audit_rows.c.part, parts if keep_other_parts else None)
    connection.execute(audit_rows.delete().where(audit_rows.c.audit_key == entry.key, is_replaced))
    _insert_parts(connection, entry, parts)


def delete_audit(connection: sa.Connection, entry: AuditEntry) -> None:
    connection.execute(audits.delete().where(audits.c.key == entry.key))


def list_audits(
    connection: sa.Connection, datasets: Sequence[str] | None, *, before: int = 0, limit: int | None = None
) -> list[AuditEntry]:
    """Return the audits of `datasets` (None for all), newest first, with keys below `before` if nonzero."""
    query = _SELECT.where(build_in_clause(connection, audits.c.dataset, datasets))
    query = query.where(audits.c.key < before) if before else query
    return [AuditEntry(*row) for row in connection.execute(query.order_by(audits.c.key.desc()).limit(limit))]


def group_audits(connection: sa.Connection, kinds: Sequence[str]) -> dict[tuple[str, str], list[AuditEntry]]:
    """Return the audits of `kinds` by dataset and kind, newest first."""
    query = _SELECT.where(audits.c.dataset.is_not(None), audits.c.kind.in_(kinds))
    entries: dict[tuple[str, str], list[AuditEntry]] = {}
    for row in connection.execute(query.order_by(audits.c.key.desc())):
        entries.setdefault((row.dataset, row.kind), []).append(AuditEntry(*row))
    return entries


def count_audits(connection: sa.Connection, datasets: Sequence[str] | None) -> int:
    return count_rows(connection, audits, build_in_clause(connection, audits.c.dataset, datasets))


def _insert_parts(connection: sa.Connection, entry: AuditEntry, parts: Mapping[int, bytes]) -> None:
    columns: dict[str, Sequence[int | bytes]] = {"part": list(parts), "parquet": list(parts.values())}
    insert_rows(connection, audit_rows, columns, audit_key=entry.key)


def _build_erased_error(entry: AuditEntry) -> NotFoundError:
    return NotFoundError(f"The audit {entry.id!r} has been erased.")
