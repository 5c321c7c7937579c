"""A row with switches, as one row for each combination of them."""

from itertools import combinations
from typing import Any

from shipbench.studies.row import Row


def combined(row: Row) -> list[Row]:
    """From no switch on to all of them, as an ablation's table lists them. Raises ValueError if two conflict."""
    rows = []
    for count in range(len(row.switches) + 1):
        for chosen in combinations(row.switches, count):
            switched: dict[str, Any] = {}
            for name, switch in row.switches.items():
                switched = _merged(switched, switch.on if name in chosen else switch.off, name)
            changes = {
                "name": "+".join([row.name, *chosen]),
                "title": " + ".join([row.title, *chosen]),
                "latex_title": None if chosen else row.latex_title,
                "cite": None if chosen else row.cite,
                "options": _merged(row.options, switched, None),
                "factors": row.factors | {name: name in chosen for name in row.switches},
                "switches": {},
            }
            rows.append(row.model_copy(update=changes))
    return rows


def _merged(options: dict[str, Any], changes: dict[str, Any], switch: str | None) -> dict[str, Any]:
    """Maps are joined at every depth. A switch may replace the row's value, but not another switch's."""
    merged = dict(options)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(options.get(key), dict):
            value = _merged(options[key], value, switch)
        elif switch and options.get(key, value) != value:
            raise ValueError(f"the switch {switch} and an earlier one both set `{key}`. Give each its own option.")
        merged[key] = value
    return merged
