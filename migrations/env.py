"""Run migrations on the service's connection or, for the `alembic` command, on the configured database."""

from alembic import context
from sqlalchemy import Connection

from service.settings import Settings
from service.store.database import Database
from service.store.schema import metadata


def run_migrations(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()


if service_connection := context.config.attributes.get("connection"):
    run_migrations(service_connection)
else:
    with Database(Settings()).write() as new_connection:
        run_migrations(new_connection)
