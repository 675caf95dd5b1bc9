"""Compiled kernels and threads, for the index build and whole-collection work."""
