"""Groups views into aspects."""
