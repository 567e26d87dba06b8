"""The processes that Fanfold starts: Redis, workers, the server and Flower. And their upkeep."""
