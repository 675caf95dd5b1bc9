"""Connections, transactions, the schema's installer, and the private local server."""
