"""Benchmark steps for every feature of `import fairfundus`, and for the baseline libraries.

Each step is one line of code that runs in a kernel subprocess, so that its memory can be sampled.
"""

import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import numpy as np

from benchmarks.support.cohorts import ATTRIBUTES

KERNEL_SOURCE = """
import sys
for cell in sys.stdin:
    exec(cell)
    print(flush=True)
"""


@contextmanager
def start_kernel():
    """Start a Python subprocess, and yield a function that makes a step from a line of code."""
    with subprocess.Popen(
        [sys.executable, "-c", KERNEL_SOURCE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def run_cell(source):
            print(source, file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise RuntimeError(f"The kernel exited while executing {source!r}.")

        yield lambda source: partial(run_cell, source)


def generate_steps(trial):
    csv_path, xlsx_path = str(trial.write_scores()), str(trial.directory / "tables.xlsx")
    image_directory = str(trial.write_images())
    with start_kernel() as make_step:
        yield "import", make_step("import fairfundus, polars")
        audit_source = f"frame = polars.read_csv({csv_path!r}); result = fairfundus.audit(frame)"
        yield "audit of a CSV", make_step(audit_source)
        yield "series, eight quarters", make_step("fairfundus.audit_series(frame)")
        yield "comparison", make_step("fairfundus.compare(frame, baseline='score', candidate='second')")
        thresholds_source = "fairfundus.choose_thresholds(frame, min_sensitivity=0.85, by='race')"
        yield "thresholds", make_step(thresholds_source)
        yield "report", make_step("result._repr_html_()")
        yield "export as xlsx", make_step(f"result.save({xlsx_path!r})")
        yield (
            "`predict`",
            make_step(f"fairfundus.predict({image_directory!r}, model={str(trial.bundles[0])!r})"),
        )
        make_step(f"import pandas; frame = pandas.read_csv({csv_path!r})")()
        yield "audit of a pandas frame", make_step("fairfundus.audit(frame)")


def generate_baseline_steps(trial):
    """Yield steps for Fairlearn's point estimates and the paper's clustering. Imports are not timed."""
    csv_path, npy_path = str(trial.write_scores()), str(trial.directory / "vectors.npy")
    with start_kernel() as make_step:
        make_step("import pandas; from benchmarks.support.peers import run_fairlearn_audit")()
        make_step(f"audit = lambda frame: run_fairlearn_audit(frame, {list(ATTRIBUTES)})")()
        yield "audit of a CSV", make_step(f"frame = pandas.read_csv({csv_path!r}); audit(frame)")
        for feature in "audit of JSON rows", "audit of stored rows":
            yield feature, make_step("audit(frame)")
        quarters = "pandas.to_datetime(frame['date']).dt.to_period('Q')"
        yield "series, eight quarters", make_step(f"[audit(rows) for _, rows in frame.groupby({quarters})]")
        yield "comparison", make_step("audit(frame), audit(frame.assign(score=frame['second']))")
    np.save(npy_path, trial.embeddings)
    with start_kernel() as make_step:
        make_step("import numpy; from benchmarks.support.peers import run_scikit_learn_clustering")()
        yield "clustering", make_step(f"run_scikit_learn_clustering(numpy.load({npy_path!r}))")
