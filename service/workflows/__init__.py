"""Use cases, grouped by feature. They combine the models, the table readers, the store and the statistics."""
