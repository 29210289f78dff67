"""The commands that read, compare and share stored launches."""
