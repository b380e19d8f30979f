"""The trusted core. Every verdict rests on an inequality that a module here checks on the user's own rows.

Nothing here imports a solver or cvxpy. From other packages it takes only the statement of the problem.

| verdict | start at | then read |
|---|---|---|
| this is the optimum | `referee` | `duality` or `likelihood`, then `rounding` and `hessian` |
| these columns are collinear | `collinearity` | `rank` |
| these weights are optimal, or are not | `judgement` | `objective` |
| there is no optimum | `exact.farkas`, `exact.separation` | `exact.inequalities`, `exact.row_space` |
| proved | `proof.checker` | `proof.document` |
| this row is always a support vector | `multipliers` | |
| this is a shadow price's range | `shadow_prices` | `linear_program` |
"""
