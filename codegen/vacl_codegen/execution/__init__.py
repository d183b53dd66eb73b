"""Builds generated C and runs it: on the host, in the emulator and under QEMU."""
