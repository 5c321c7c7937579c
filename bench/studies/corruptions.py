"""A study's `corruptions`."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from shipbench.datasets.corruptions import KINDS
from shipbench.studies.document import nearest

MOST_STRENGTHS = 12


def _as_map(value: Any) -> Any:
    """`true`, a name, or a list of names and maps, as one map. A kind without strengths gets its usual ones."""
    if isinstance(value, bool) or value == "all":
        value = list(KINDS) if value else []
    found = {}
    for entry in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(entry, str | dict):
            raise ValueError(f"write true, or some of {', '.join(KINDS)}, or a map such as {{blur: [1, 2]}}")
        for written, strengths in ({entry: None} if isinstance(entry, str) else entry).items():
            if (kind := str(written).strip().lower()) not in KINDS:
                raise ValueError(f"unknown corruption {written!r}. {nearest(kind, KINDS)}")
            strengths = KINDS[kind].usual if strengths is None or strengths is True else strengths
            found[kind] = strengths if isinstance(strengths, list | tuple) else [strengths]
    return found


def _checked(asked: dict[str, tuple[float, ...]]) -> dict[str, tuple[float, ...]]:
    """In rising order, without the strength that changes nothing: the clean score is always given."""
    found = {kind: tuple(sorted(set(strengths) - {KINDS[kind].clean})) for kind, strengths in asked.items()}
    for kind, strengths in found.items():
        low, high = KINDS[kind].bounds
        if not (0 < len(strengths) <= MOST_STRENGTHS and low <= strengths[0] and strengths[-1] <= high):
            usual = ", ".join(f"{strength:g}" for strength in KINDS[kind].usual)
            raise ValueError(f"{kind}: give 1 to {MOST_STRENGTHS} strengths from {low} to {high}, such as [{usual}]")
    return found


Corruptions = Annotated[dict[str, tuple[float, ...]], BeforeValidator(_as_map), AfterValidator(_checked)]
