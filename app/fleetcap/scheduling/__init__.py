"""Filters, scores and chooses hosts for a job."""
