"""Evaluating a model at one configuration or over a grid of them."""
