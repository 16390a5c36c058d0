"""Time every feature of every interface, at 1x and 10x a typical size, with a random seed and both databases.

    python -m benchmarks.features [--only SUITE...] [--scale 1 10] [--data DATA]

The models are tiny and have random weights, so the timings exclude inference.
With --data, the real models are also compared with their baselines.
"""

import argparse
import secrets
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.features import commands, http, page, python
from benchmarks.features.trial import Trial
from benchmarks.support.memory import track_peak_memory
from benchmarks.support.terminal import SilenceError
from tests.support.postgres import run_postgres_cluster

DATABASES = ("SQLite", "PostgreSQL")
# For each suite: a generator of (feature, step) pairs, and whether it uses a database.
SUITES = {
    "peers": (python.generate_baseline_steps, False),
    "http": (http.generate_steps, True),
    "page": (page.generate_steps, True),
    "commands": (commands.generate_service_steps, True),
    "files": (commands.generate_file_steps, False),
    "python": (python.generate_steps, False),
}
MIN_SAMPLED_SECONDS = 0.3  # A shorter command exits before its memory can be sampled.


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int

    def format_cell(self, baseline):
        """Return a table cell with the time, the peak memory and the speedup over `baseline`, if given."""
        memory = [f"{self.peak_bytes / 1e6:,.0f} MB"] if self.peak_bytes else []
        ratio = [f"**{baseline.seconds / self.seconds:.1f}x**"] if baseline else []
        return ", ".join([f"{self.seconds:.2f} s", *memory, *ratio])


def time_suite(suite, database, scale, seed, silence_errors):
    generate_steps, _ = SUITES[suite]
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        postgres = database == "PostgreSQL" and stack.enter_context(run_postgres_cluster(durable=True))
        trial = Trial(directory, scale, seed, postgres.create_database() if postgres else None)
        for feature, step in stack.enter_context(closing(generate_steps(trial))):
            with track_peak_memory() as peak:
                start_time = time.perf_counter()
                try:
                    step()
                except SilenceError as error:
                    silence_errors.append(f"{suite}, {database} x{scale}: {error}")
                seconds = time.perf_counter() - start_time
            is_sampled = suite not in ("commands", "files") or seconds > MIN_SAMPLED_SECONDS
            yield feature, Timing(seconds, peak.resident_bytes if is_sampled else 0)


def print_table(suite, rows):
    columns = list(next(iter(rows.values())))
    print(f"\n| Feature ({suite}) | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for feature, row in rows.items():
        print(f"| {feature} | {' | '.join(row.values())} |", flush=True)


def time_features(suites, scales):
    """Print a table for each of `suites`, and return a message for each step that showed no progress."""
    seed, baselines, silence_errors = secrets.randbelow(10**6), {}, []
    print(f"Seed {seed}", flush=True)
    for suite, (_, uses_database) in SUITES.items():
        if suite not in suites:
            continue
        rows = defaultdict(dict)
        for database in DATABASES if uses_database else [""]:
            for scale in scales:
                column = f"{database} x{scale}".strip()
                for feature, timing in time_suite(suite, database, scale, seed, silence_errors):
                    rows[feature][column] = timing.format_cell(baselines.get((feature, scale)))
                    print(f"{suite}, {column}, {feature}: {rows[feature][column]}", file=sys.stderr)
                    if suite == "peers":
                        baselines[feature, scale] = timing
        print_table(suite, rows)
    return silence_errors


def time_real_models(data_directory):
    """Run the benchmarks that compare the real models with their baselines, at their default sizes."""
    manifest = data_directory / "odir/manifest.csv"
    with TemporaryDirectory() as temp_directory:
        bundle = Path(temp_directory) / "fitted"
        with track_peak_memory() as peak:
            start_time = time.perf_counter()
            fit_command = [commands.TRAIN_EXECUTABLE, "fit", "--data", manifest, "--out", bundle]
            subprocess.run(fit_command, check=True)
        timing = Timing(time.perf_counter() - start_time, peak.resident_bytes)
        print(f"\nfit: {timing.format_cell(None)}", flush=True)
        for name, *arguments in (
            ["audits"],
            ["predictions", data_directory, "--model", "clip-b16"],
            ["predictions", data_directory, "--model", "glaucoma-1"],
            ["clusters_speed", "peer"],
            ["training_speed", "--model", "clip-b32", "--batch-size", "8", "--steps", "4"],
        ):
            print(f"\nbenchmarks.{name}", flush=True)
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=SUITES, nargs="*", default=SUITES)
    parser.add_argument("--scale", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--data", type=Path, help="the directory that contains odir and papila")
    arguments = parser.parse_args()
    silence_errors = time_features(arguments.only, arguments.scale)
    if arguments.data:
        time_real_models(arguments.data)
    sys.exit("\n".join(silence_errors) or None)


if __name__ == "__main__":
    main()
