"""The models that meet the protocol in `rsa_jax.model`."""
