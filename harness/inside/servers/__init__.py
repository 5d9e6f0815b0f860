"""What a run has around its probe: services, and the server of its inputs."""
