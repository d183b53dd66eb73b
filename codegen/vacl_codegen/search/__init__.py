"""The search for the minimum-cost decision tree."""
