"""What `decoders=` takes."""


class SkipDecoding:
    """Gives a feature as it is stored: an image as the bytes of its file."""
