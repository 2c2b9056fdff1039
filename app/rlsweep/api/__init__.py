"""The Python API. Each call is the command, run by a server process, so the caller's own is left as it was."""
