"""The one way to a model: configuration, adaptation, retries, limits and recording."""
