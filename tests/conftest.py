import os
import shutil
from functools import cache
from pathlib import Path

# Parallel test workers share the cores, where the spinning threads of OpenMP and OpenBLAS slow a test tenfold.
# These are read when the libraries load.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import hypothesis
import pytest

from service.settings import Settings
from tests.support.bundles import write_tiny_bundle
from tests.support.postgres import find_postgres_bin_directory, run_postgres_cluster

BACKENDS = ["sqlite", "postgresql"]

# A test that needs the default embedder sets it explicitly, so that other servers do not load it.
os.environ["FAIRFUNDUS_EMBEDDER"] = "none"
pytest.register_assert_rewrite("tests.support.services")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The directory that contains odir, hygd, nih, papila, dicom and oracles."""
    directory = os.environ.get("FAIRFUNDUS_TEST_DATA")
    if not directory:
        pytest.skip("FAIRFUNDUS_TEST_DATA is not set to the directory of real data")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def postgres():
    if not find_postgres_bin_directory():
        pytest.skip("PostgreSQL's server programs are not installed")
    with run_postgres_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def create_store(request, tmp_path_factory):
    """A function that creates a store with no rows, and returns its settings. Copying is faster than migrating."""
    from service.store.database import open_database

    @cache
    def create_template(backend):
        url = request.getfixturevalue("postgres").create_database() if backend == "postgresql" else None
        settings = Settings(home=tmp_path_factory.mktemp("template") / "home", database_url=url)
        with open_database(settings):
            return settings

    def copy_template(backend, home):
        template = create_template(backend)
        if backend == "sqlite":
            return Settings(home=shutil.copytree(template.home, home), database_url=None)
        url = request.getfixturevalue("postgres").create_database(template.database_url)
        return Settings(home=home, database_url=url)

    return copy_template


@pytest.fixture(params=BACKENDS)
def store_settings(request, create_store, tmp_path):
    """Settings for a store with no rows, once on each database."""
    return create_store(request.param, tmp_path / "home")


@pytest.fixture(params=BACKENDS)
def new_store_settings(request, tmp_path):
    """Settings for a store that does not exist yet, once on each database."""
    url = request.getfixturevalue("postgres").create_database() if request.param == "postgresql" else None
    return Settings(home=tmp_path / "home", database_url=url)


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """The directories of two bundles with random weights, named `tiny` and `other`."""
    directory = tmp_path_factory.mktemp("bundles")
    return [
        write_tiny_bundle(directory / name, seed=seed, name=name)
        for seed, name in enumerate(["tiny", "other"])
    ]


@pytest.fixture
def client(store_settings, tiny_models):
    """A client of a real server with the tiny models."""
    from tests.support.services import serve_in_thread

    with serve_in_thread(store_settings, tiny_models) as client:
        yield client
