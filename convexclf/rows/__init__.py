"""The user's matrix behind one interface, whether it is dense, memory-mapped, sparse or on a Dask cluster."""

from convexclf.rows.base import Rows
from convexclf.rows.in_memory import as_rows
from convexclf.rows.matrices import EPS, Array, Matrix

__all__ = ["EPS", "Array", "Matrix", "Rows", "as_rows"]
