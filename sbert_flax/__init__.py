"""The home of Subjective BERT (Mandokoro et al. 2022). It has no public names yet."""
