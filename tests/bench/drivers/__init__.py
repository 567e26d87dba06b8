"""One program for each system under test. The peers' run in an environment that has no Fanfold."""
