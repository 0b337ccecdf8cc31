"""Tools for goldentool's own development. Run each with `python -m scripts.NAME`."""
