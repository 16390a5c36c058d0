"""`fairfundus keys`. It accesses the database directly, so it needs no running service and no key."""

from typing import TYPE_CHECKING, Annotated, cast, get_args

from typer import Argument, BadParameter, Option, Typer

from service.options import split_at_commas

if TYPE_CHECKING:
    from service.workflows.admin.keys import Scope

app = Typer(name="keys", help="Manage API keys.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def create(
    name: Annotated[str, Argument(help="The key's owner, as shown in the access log.")],
    scope: Annotated[list[str], Option(help="predict, read, write or admin; comma-separated for several.")],
    dataset: Annotated[
        list[str] | None, Option(help="Limit it to these datasets; comma-separated for several.")
    ] = None,
    create_store: Annotated[
        bool, Option("--create-store", help="Create the store if no server has done so yet.")
    ] = False,
) -> None:
    """Create a key and print it once. After the first key is created, every caller needs one.

    \b
    fairfundus keys create governance --scope read,write
    fairfundus keys create north-camera --scope predict --dataset north
    """
    from service.settings import read_settings
    from service.workflows.admin import keys

    scopes = split_at_commas(scope)
    if not scopes or not set(scopes) <= set(get_args(keys.Scope)):
        raise BadParameter(f"expected any of {get_args(keys.Scope)}, got {scope}", param_hint="--scope")
    datasets = split_at_commas(dataset) or []
    if dataset and not datasets:
        # An empty list would allow every dataset.
        raise BadParameter(f"expected dataset names, got {dataset}", param_hint="--dataset")
    print(
        keys.create_key(
            read_settings(), name, cast("list[Scope]", scopes), datasets, create_store=create_store
        )
    )


@app.command("list")
def list_keys() -> None:
    """List every key's id, name, scopes and datasets."""
    from service.console import print_table
    from service.settings import read_settings
    from service.workflows.admin import keys

    rows = []
    for key in keys.list_keys(read_settings()):
        state = "suspended" if key.is_suspended else f"since {key.created_at:%F}"
        state = f"revoked {key.revoked_at:%F}" if key.revoked_at else state
        rows.append((key.id, key.name, ", ".join(key.scopes), ", ".join(key.datasets) or "all", state))
    print_table(("Id", "Name", "Scopes", "Datasets", "State"), rows)


@app.command()
def confirm(ids: Annotated[list[str], Argument(help="The ids shown by `keys list`.")]) -> None:
    """Accept keys again after a restore, which suspends them all. Omit any that were revoked since the backup."""
    from service.settings import read_settings
    from service.workflows.admin import keys

    keys.confirm_keys(read_settings(), ids)


@app.command()
def revoke(id: Annotated[str, Argument(help="The id shown by `keys list`.")]) -> None:
    """Revoke a key. Every replica rejects it from the next request."""
    from service.settings import read_settings
    from service.workflows.admin import keys

    keys.revoke_key(read_settings(), id)
