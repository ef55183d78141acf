"""What is kept on disk. Everything in memory can be rebuilt from it. docs/storage.md describes the format."""
