"""JAX: `jit`, `grad`, `vmap` and arrays that never change."""
