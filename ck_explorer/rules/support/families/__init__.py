"""The hand-written rules: what `IsSupportedArgument` tests in each class of the known revisions.

`classes` names the rule function of each class. Those functions are in `forward`, `backward_data`,
`backward_weight`, `ungrouped`, `gemm` and `scaled_gemm`, and a comment in each cites the place that
it repeats. They are put together from the tests in `devices`, `convolution`, `tiles` and
`limits`. In all of them, `q` is the `Question`, and `q.says(...)` asks about a test that only some
revisions make.
"""
