"""The error for a model that cannot be built or loaded as asked."""


class ModelError(ValueError):
    """A bad model, option or checkpoint. The message names the cause and the remedy."""
