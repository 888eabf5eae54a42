"""The explorer: a widget that filters, checks, charts and edits a catalogue's instances.

One click travels through the modules in this order:

1. `channel` receives the browser's request, and `actions` turns it into a new `ViewState`.
2. `query` works out the rows, verdicts and timings of that state. An invalid state stops here.
3. `session` makes the state current, and remembers the previous one for Undo.
4. `screen` describes the result as JSON, which the modules in `static/` draw. The browser then asks
   for the slower parts, from `details`, `charts`, `workload` and `editor`, where they have changed.

`interface` offers the same steps to Python.
"""
