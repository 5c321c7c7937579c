"""The errors for input that cannot be used, and the warning for input that can."""

from collections.abc import Sized


class InputError(ValueError):
    """Bad input. The message names the file, the place and the remedy."""


class UnfitData(InputError):
    """A sound study cannot run on the data at hand, though another study may."""


class MissingDataset(UnfitData):
    """A known dataset is not on this machine. The message says why, and how to get it."""


class InputWarning(UserWarning):
    """Input that was used, though the user should know something about it."""


def and_more(faults: Sized) -> str:
    """The words that follow the first of several faults."""
    return f" (and {len(faults) - 1:,} more)" if len(faults) > 1 else ""
