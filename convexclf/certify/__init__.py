"""The trusted core: every verdict rests on evidence that a module here checks on the user's own rows.

Nothing here imports a solver, cvxpy or a reader. Where SciPy solves a linear program, its answer is checked.

| verdict | start at | then read | the evidence is |
|---|---|---|---|
| this is the optimum | `gate` | `gap`, `problems.terms`, `rows.rounding` | a bound that includes its rounding |
| the same along the path in C | `path` | | the same |
| the same for a kernel | `kernel.terms` | `gap`, `kernel.scores` | the same |
| these weights are optimal, or not | `judgement` | `objective` | the same |
| there is no optimum | `exact.farkas`, `exact.separation` | `exact.inequalities` | exact |
| proved | `proof.checker`, `proof.kernel_checker` | | exact |
| proved, where no row ties | `enclosure` | | a bound that includes its rounding |
| this row is a support vector | `multipliers` | | exact, given a proof |
| these columns are collinear | `collinearity` | `rank` | a bound on each row, and a statistical test |
| this is a multiplier's range | `linear_program` | `solutions.moves` | in floats, to 1e-9 |

| a coefficient with no penalty | its repair |
|---|---|
| a binary SVM's b | `balance.balance_classes` |
| a multi-class SVM's b | `balance.balance_flows` |
| an SVM's weights, and b with them | `interior.InteriorStep` |
| any under a robust margin but b | `problems.terms.adversary` takes their pull |
| any of a likelihood's, which `free_part` finds | `decrement.NewtonStep` |

| notation | meaning |
|---|---|
| θ, aᵢ | (w, b) and yᵢ(xᵢ, 1), so that the margin is mᵢ = aᵢ·θ. A `Design` has both centred and scaled |
| cost, cap | cᵢ = C·sᵢ for the row's weight sᵢ; the upper bound on its multiplier αᵢ |
| dual weight | −ℓ′(m), so that αᵢ = cᵢ·(the dual weight) at an optimum |
| shortfall, excess | level − m and m − level, where an SVM's level is 1 and a likelihood's is 0 |
| pull | Aᵀu for a term f(Aθ) with the multipliers u |
| combine | Σuᵢaᵢ, the product with the transposed matrix |
| prices | the Lagrange multipliers of the user's constraints on w |
| precise | in double-double arithmetic. `alpha_tail` is the low part of such an α |
"""
