"""What warming saves and what it costs: `python -m benchmarks.warming --help`."""
