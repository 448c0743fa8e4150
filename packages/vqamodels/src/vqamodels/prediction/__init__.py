"""Answers from a checkpoint, a transformers model or a function."""
