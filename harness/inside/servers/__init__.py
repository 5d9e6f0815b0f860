"""The servers that run beside a probe: the recipe's services, and the server for its inputs."""
