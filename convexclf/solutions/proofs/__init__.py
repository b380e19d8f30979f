"""Proofs as results and as JSON documents. `certify.proof` checks them."""
