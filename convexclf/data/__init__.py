"""The checked `Dataset`, and the numbers and arrays that it is made of. Nothing here reads a file or a frame."""
