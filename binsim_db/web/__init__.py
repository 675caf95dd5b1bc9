"""The service: an HTTP API over the Python API, and the page that calls it. docs/service.md describes both."""
