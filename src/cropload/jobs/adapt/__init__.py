"""`cropload adapt`: a model for a new crop, from photos that have no labels."""
