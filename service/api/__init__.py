"""The HTTP API: thin routers over the workflows, request schemas, error responses and middleware."""
