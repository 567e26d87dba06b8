"""Benchmarks of Fanfold beside its peers: `make bench`."""
