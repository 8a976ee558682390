"""Scenarios that run unchanged against Pi, both Codex versions, and Codex with its defaults."""
