"""Packed bits in memory, and what the compiled kernels and their threads stand on."""
