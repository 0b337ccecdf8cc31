"""The command line: one file per command and one error boundary."""
