"""The config keys that ask for the size of a further reader study."""

from typing import Annotated

from pydantic import Field

from medassay.options.base import Options
from medassay.options.types import Number, Positive


class Sizing(Options):
    """What a further study is to find, with this one as its pilot."""

    difference: Positive = Field(description="The true difference that the study is to detect, on the metric's scale.")
    power: Annotated[Number, Field(ge=0.5, lt=1)] = Field(
        0.8, description="The chance of detecting that difference, from 0.5 to under 1."
    )
