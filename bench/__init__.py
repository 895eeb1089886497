"""The suite for `kernels/`. Without a GPU it runs small, under Triton's interpreter."""
