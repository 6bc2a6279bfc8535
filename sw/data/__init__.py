"""Reading the user's data, and encoding it."""

from sw.data.dataset import Dataset
from sw.data.reader import encode_batches, read, read_batches, read_test
from sw.data.table import numbers, take

__all__ = ["Dataset", "encode_batches", "numbers", "read", "read_batches", "read_test", "take"]
