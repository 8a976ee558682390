"""Benchmarks. Each measures echo and a baseline in the same run; docs/performance.md has the figures."""
