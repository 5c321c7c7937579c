"""The claims that a study declares."""

from shipbench.studies.strict import Strict


class Claim(Strict):
    """One claim of a paper."""

    text: str
