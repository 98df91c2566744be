"""Side-by-side measurements. `python -m benchmarks [GROUP ...]` prints them as Markdown."""
