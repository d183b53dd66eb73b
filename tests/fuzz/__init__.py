"""Malformed input for the generated C: by libFuzzer (`python -m fuzz`), and replayed under gcc's sanitizers."""
