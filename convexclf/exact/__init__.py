"""Scale, guess, polish and certify; tests of existence; proofs in rational arithmetic."""
