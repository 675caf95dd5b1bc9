"""The routes of the API, by topic. Every module here is imported when the service starts."""
