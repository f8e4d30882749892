"""The command line, the content compiler, the local runtimes and the CPU meter. Never shipped."""
