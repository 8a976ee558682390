"""End-to-end tests, with one directory for each feature."""
