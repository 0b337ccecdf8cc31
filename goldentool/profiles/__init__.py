"""What one team's CI does: where its goldens lie, its rules, its jobs and its logs."""
