"""The platforms' real runtimes, run on this machine."""
