"""One module a command: load, call the stages, save."""
