"""The trusted core: every verdict rests on evidence that a module here checks on the user's own rows.

Nothing here imports `solvers` or cvxpy. Where SciPy solves a linear program or some equations, its answer is checked.

| verdict | start at | then read | the evidence is |
|---|---|---|---|
| this is the optimum | `referee` | one of the bounds below, and `rounding` | a bound that includes its rounding |
| these weights are optimal, or not | `judgement` | `objective` | the same |
| there is no optimum | `exact.farkas`, `exact.separation` | `exact.inequalities` | exact |
| proved | `proof.checker`, `proof.kernel_checker` | `proof.document` | exact |
| this row is a support vector | `multipliers` | `ties` | exact, given a proof |
| these intercepts are all optimal | `intercept` | | in floats, at the certified w |
| these columns are collinear | `collinearity` | `rank` | a bound on each row, and a statistical test |
| this is a multiplier's range | `face` | `linear_program` | in floats, to 1e-9 |

| problem | its bound |
|---|---|
| a binary SVM, or plain logistic regression with an L1 term | `duality`, `penalty` |
| a multi-class SVM | `pairs`, `penalty` |
| a kernel SVM, whose gate is `kernel.solution` | `kernel.gap`, `kernel.scores`; `kernel.split` for positions |
| an MLE, or a likelihood with a ridge on all of w | `likelihood`, `decrement` |
| any other likelihood | `composite`, `penalty`, `decrement` |

| notation | meaning |
|---|---|
| θ, aᵢ | (w, b) and yᵢ(xᵢ, 1), so that the margin is mᵢ = aᵢ·θ. A `Design` has both centred and scaled |
| cost, cap | cᵢ = C·sᵢ for the row's weight sᵢ; the upper bound on its multiplier αᵢ |
| dual weight | −ℓ′(m), so that αᵢ = cᵢ·(the dual weight) at an optimum |
| shortfall, excess | level − m and m − level, where an SVM's level is 1 and a likelihood's is 0 |
| combine | Σuᵢaᵢ, the product with the transposed matrix |
| prices | the Lagrange multipliers of the user's constraints on w |
| precise | in double-double arithmetic. `alpha_tail` is the low part of such an α |
"""
