"""Instance annotations, and the mutations that edit pixels."""
