"""The ways in which a table can hold objects."""
