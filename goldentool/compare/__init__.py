"""One golden against its runs, or against its earlier self."""
