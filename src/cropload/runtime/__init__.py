"""Loading a model folder and running its networks."""
