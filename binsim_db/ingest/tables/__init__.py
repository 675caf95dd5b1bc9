"""Rows and columns of text, whatever format they came in."""
