"""Leadline's benchmarks, for Linux. Run `python -m benchmarks --help`."""
