"""The tmux backchannel."""
