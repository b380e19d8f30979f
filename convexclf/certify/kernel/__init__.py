"""The certificate of a kernel SVM, whose weights are w = Σβⱼφ(xⱼ) with βⱼ = αⱼyⱼ."""
