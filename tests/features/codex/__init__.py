"""Codex-specific behaviour."""
