"""The operations, as typed functions that return a report."""
