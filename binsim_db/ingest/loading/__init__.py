"""Writes coded objects to the collection."""
