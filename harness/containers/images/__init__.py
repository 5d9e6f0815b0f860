"""Images: the base, the layers on it, and their Dockerfiles."""
