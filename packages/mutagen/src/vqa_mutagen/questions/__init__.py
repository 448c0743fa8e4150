"""Reading questions, and the mutations that rewrite them."""
