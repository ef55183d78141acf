"""What is kept on disk. The store is the truth: everything in memory can be rebuilt from it."""
