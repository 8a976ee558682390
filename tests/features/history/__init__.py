"""Review, revert, undo and redo, through the editor and the command line."""
