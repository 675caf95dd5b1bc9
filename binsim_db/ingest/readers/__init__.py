"""One module per format. A table goes on to `layouts`; the other formats give objects directly."""
