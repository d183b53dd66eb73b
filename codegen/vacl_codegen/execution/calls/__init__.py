"""The generated functions as Python methods, written once for any runner."""
