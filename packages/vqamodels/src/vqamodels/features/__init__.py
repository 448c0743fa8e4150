"""Image features: extractors, the store they fill, and the public TSV files."""
