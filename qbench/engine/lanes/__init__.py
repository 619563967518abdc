"""Small networks on a CPU, as sparse sums of products that run on many samples at once."""
