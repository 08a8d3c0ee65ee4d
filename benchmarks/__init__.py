"""Measures of any proxy that speaks OpenAI chat. Run `python -m benchmarks --help`."""
