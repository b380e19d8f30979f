"""Other people's weights, from files and from objects that name them."""
