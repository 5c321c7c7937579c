"""The regression gate: accuracy against a committed baseline, and speed against a git revision."""
