"""Support code for the tests, the demo and the benchmarks. Only the editor and the model are simulated."""
