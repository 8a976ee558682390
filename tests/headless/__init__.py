"""A simulated Sublime Text. Unlike the real one, it fails the test on a suppressed exception or an ignored call."""

from .editor import Editor

__all__ = ["Editor"]
