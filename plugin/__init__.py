"""The Sublime side of echo. It owns views, carets and the prompt; the sidecar owns everything else."""

PACKAGE = __name__.partition(".")[0]
