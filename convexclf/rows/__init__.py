"""The user's matrix behind one interface, whether it is dense, memory-mapped or sparse."""
