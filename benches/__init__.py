"""Benchmarks of each feature against its fastest peer: `python -m benches --help`."""
