"""Proximal Newton for a smooth loss on many features, beside an L1 penalty or bounds."""
