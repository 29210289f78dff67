"""How fitted models are written to files, and read from those of earlier formats."""
