"""The only code that imports Ray: the cluster, and the actors that run on it."""
