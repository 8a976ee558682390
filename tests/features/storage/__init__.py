"""Data that a released echo stored."""
