"""The one exception that Python lacks."""


class UnsupportedError(TypeError, NotImplementedError):
    """The device lacks a dtype, or cannot do this."""

    __module__ = "warploom"
