"""Whole-collection work: the bits are read once and counted in this process, on all cores.

`snapshot` reads a collection, and `operands` turns it into `marks`, laid out as `columns` says. `arithmetic` says what
a pair's counts, score and order are. `finder` applies that to many pairs: with NumPy when they are few, and otherwise
through `compiled_search`. `neighbors`, `pairs`, `clusters`, `picking`, `matrix` and `plot` shape the answers.
`translation` makes one collection's objects into queries for another.
"""
