"""Pi-specific behaviour."""
