"""Data that must never be sent to a model."""
