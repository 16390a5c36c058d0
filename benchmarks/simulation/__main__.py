"""Entry point. Worker processes cannot import a package's `__main__`, so the jobs are in runner.py."""

from benchmarks.simulation.runner import main

raise SystemExit(main())
