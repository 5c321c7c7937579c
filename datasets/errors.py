"""The error for input that cannot be used."""


class InputError(ValueError):
    """Bad input. The message names the file, the place and the remedy."""
