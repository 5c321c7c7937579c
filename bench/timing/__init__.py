"""`shipbench.speed`: finished runs, timed side by side in any runtime."""
