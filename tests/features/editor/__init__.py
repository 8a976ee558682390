"""The Sublime package, in the headless editor."""
