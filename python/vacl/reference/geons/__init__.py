"""Reference implementation of the C code that detects geons."""
