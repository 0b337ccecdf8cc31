"""A module for each command, which returns a report. None imports another."""
