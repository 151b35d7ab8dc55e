"""Ways to run a model and read its gradients, one for each style of API."""
