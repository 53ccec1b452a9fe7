"""All that a run keeps of its inputs."""
