"""Restyling: AdaIN on the luminance of an image, with or without a network."""
