"""A table of text, set aside and surveyed, and what its cells mean."""
