"""The data that passes exchange and that a compiled directory stores."""
