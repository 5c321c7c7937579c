"""Seeded SAR-like scenes with ships, for trying shipbench with no data. Results on them say nothing of real SAR."""

from shipbench.datasets.simulator.writing import simulate, simulate_chips

__all__ = ["simulate", "simulate_chips"]
