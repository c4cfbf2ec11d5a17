from stretto_protocols import Halt


class StorageError(Halt):
    """Stored context or memory cannot be read or written. Nothing is overwritten."""

    code = "storage"
