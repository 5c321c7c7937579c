"""From records to DataFrames, verdicts and prose, which `shipbench.reports` draws."""
