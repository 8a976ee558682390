"""Commands: the sandbox, permissions, jobs and the git tool."""
