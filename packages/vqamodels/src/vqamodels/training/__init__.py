"""From a config and sample files to checkpoints."""
