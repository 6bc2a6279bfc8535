"""Reading the user's data, and encoding it."""

from sw.data.table import numbers, take

__all__ = ["numbers", "take"]
