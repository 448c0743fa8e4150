"""From texts and images to vectors. Only the encoders import torch, and only when they run."""
