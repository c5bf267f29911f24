"""Benchmarks of every public function, on inputs of every size and kind."""
