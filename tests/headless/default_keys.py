"""The keys that Sublime's Default package binds after `primary+k`, on any of its three systems, in build 4180."""

NAMED_KEYS = ["backspace", "space", "up", "down", "left", "right"]
TAKEN_AFTER_PRIMARY_K = {f"primary+{key}" for key in [*"0123456789/;]abcdgjklmtuvwxyz", *NAMED_KEYS]}
