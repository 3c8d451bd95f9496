"""Looks after a server's process: its log, its event loop and its end."""
