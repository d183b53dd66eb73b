"""Reference implementation of pose/. It computes in float32, in the C's order, so that both take the same branches."""
