"""The Python API: `Database` and `Collection`."""
