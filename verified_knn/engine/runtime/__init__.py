"""What compiled code stands on: the compiler, vectors, memory, and the checks of arguments."""
