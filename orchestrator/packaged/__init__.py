"""What ships with Fanfold."""
