"""The terms of minimise Σₖ fₖ(Aₖθ). `base` says what each must tell, and the certificate sums whatever it is given."""
