"""From the paths a user names to sampled texts, images and vectors."""
