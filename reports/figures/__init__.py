"""Figures from DataFrames. Only this package imports matplotlib."""
