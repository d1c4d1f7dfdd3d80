"""The errors that a user can cause."""


class SodEdgeError(Exception):
    """Base of every error that wrong input, a wrong file or a missing piece can cause."""


class ImageError(SodEdgeError):
    """A photo, array or video cannot be used."""


class ModelError(SodEdgeError):
    """A model file or checkpoint cannot be used."""


class DeviceError(SodEdgeError):
    """The requested device is absent, or would not run the whole model."""


class MissingDependencyError(SodEdgeError):
    """An optional package is not installed."""
