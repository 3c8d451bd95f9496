"""Looks after a server's process, from threads that a team's code cannot hold up."""
