"""Pictures. A function that takes axes draws on them, or on new ones, and returns them. The others return a figure."""

from sbert_flax.plots.attention import attention_map, chunk_figure, interventions_figure, training_figure
from sbert_flax.plots.frequency import frequency_curves, frequency_figure
from sbert_flax.plots.learning import learning_curves, mistakes, mistakes_figure, paper_figure

__all__ = [
    "attention_map",
    "chunk_figure",
    "frequency_curves",
    "frequency_figure",
    "interventions_figure",
    "learning_curves",
    "mistakes",
    "mistakes_figure",
    "paper_figure",
    "training_figure",
]
