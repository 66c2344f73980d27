"""Keeps a scheduler's view of its nodes in step with the server's."""
