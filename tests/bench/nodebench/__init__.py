"""The benchmark. docs/performance.md gives the method of each row."""
