"""An interpreter of host C++: objects, loops, overloads and integers that wrap.

A function is compiled once to nested Python closures, each of which takes the call's `Frame`.
Every value carries its C++ type, so that one compiled body serves all instantiations of a template.
`program.Program` is the front door.

The interpreter does not check that the source is well typed. Where it is not, a closure or a
built-in raises one of `values.BUILTIN_ERRORS`, which becomes a `CppError` at that statement.
"""
