"""A model's GPU time by op and by layer, the kernels that served them, and what to do about it.

`breakdown` ties the other modules together for one trace, and `comparison` sets two side by side.
"""
