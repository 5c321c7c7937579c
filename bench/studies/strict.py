"""The base of every model that a user types."""

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """Immutable; a misspelt key or a number that is not finite is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
