"""Takes C++ kernels down to assembly."""
