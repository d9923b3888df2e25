from rsa_jax.cli import main

main()
