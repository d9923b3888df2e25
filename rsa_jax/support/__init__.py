"""Reading tables, atomic writes and console set-up, shared by both packages. Nothing here imports JAX."""
