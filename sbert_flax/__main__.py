from sbert_flax.cli import main

main()
