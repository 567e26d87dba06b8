"""The processes that Fanfold starts: Redis, workers and Flower."""
