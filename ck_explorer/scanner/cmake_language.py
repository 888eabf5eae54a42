"""The part of CMake's language that CK's build scripts use: commands, variables and conditions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from ck_explorer.cpp.errors import MAX_NESTING, CppError

_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|#\[\[.*?\]\]|#[^\n]*', re.S)
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[()]|[^\s()"]+', re.S)
_REFERENCE = re.compile(r"\$\{(\w+)\}")
_TRUE = ("ON", "TRUE", "YES")
_FALSE = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE")
_BLOCK_ENDS = {
    "if": "endif",
    "foreach": "endforeach",
    "function": "endfunction",
    "macro": "endmacro",
}

#: As in CMake, a list is one string with `;` between its items.
Variables = dict[str, str]


@dataclass
class CMakeCommand:
    """One command of a script, or a block such as `if` with the commands inside it."""

    name: str
    words: list[str]
    #: Where it starts in the text.
    position: int
    #: The commands inside a block. Those of an `if` include its `elseif` and `else`.
    body: list["CMakeCommand"] = field(default_factory=list)


def parse(text: str, file: str) -> list[CMakeCommand]:
    """Parse a script. A bracket or block that is never closed is a `CppError` with its line."""
    code = _STRING_OR_COMMENT.sub(_blank_comment, text)
    try:
        return _nest(_flat_commands(code))
    except CppError as error:
        raise error.at(file, code.count("\n", 0, error.position) + 1) from None


def _blank_comment(match: re.Match[str]) -> str:
    is_comment = match[0].startswith("#")
    return "\n" * match[0].count("\n") if is_comment else match[0]


def _flat_commands(code: str) -> Iterator[CMakeCommand]:
    depth = 0
    command = CMakeCommand("", [], 0)
    for match in _TOKEN.finditer(code):
        token = match[0]
        if token == "(":
            depth += 1
        elif token == ")":
            depth -= 1
        if depth <= 0:
            if token == ")":
                yield command
            depth = 0
            command = CMakeCommand(token.lower(), [], match.start())
        elif depth > MAX_NESTING:
            raise CppError(f"brackets nest more than {MAX_NESTING} deep", command.position)
        elif token != "(" or depth > 1:
            command.words.append(token)
    if depth:
        raise CppError("a '(' is never closed", command.position)


def _nest(
    commands: Iterator[CMakeCommand], opening: CMakeCommand | None = None, depth: int = 0
) -> list[CMakeCommand]:
    """Take commands up to the end of the block that `opening` starts."""
    nested: list[CMakeCommand] = []
    for command in commands:
        if opening and command.name == _BLOCK_ENDS[opening.name]:
            return nested
        if depth > MAX_NESTING:
            raise CppError(f"blocks nest more than {MAX_NESTING} deep", command.position)
        if command.name in _BLOCK_ENDS:
            command.body = _nest(commands, command, depth + 1)
        nested.append(command)
    if opening:
        raise CppError(f"{opening.name}() has no {_BLOCK_ENDS[opening.name]}()", opening.position)
    return nested


def _substitute(word: str, variables: Variables) -> str:
    word = word.strip('"')
    if "$" not in word:
        return word
    if word.startswith("${") and word[2:-1] in variables:
        return variables[word[2:-1]]
    return _REFERENCE.sub(lambda match: variables.get(match[1], ""), word)


def expand(words: list[str], variables: Variables) -> list[str]:
    """Replace the variables in a command's words, and split the lists among them.

    >>> expand(["a.cpp", "${MORE}"], {"MORE": "b.cpp;c.cpp"})
    ['a.cpp', 'b.cpp', 'c.cpp']
    """
    return [item for word in words for item in _substitute(word, variables).split(";") if item]


def items_of(name: str, variables: Variables) -> list[str]:
    """Return the items of a list variable."""
    return [item for item in variables.get(name, "").split(";") if item]


@lru_cache(maxsize=1 << 14)
def matches(pattern: str, text: str) -> bool:
    try:
        return bool(re.search(pattern, text))
    except re.error:
        return False


def is_on(value: str) -> bool:
    return value.upper() not in _FALSE


def taken_branch(command: CMakeCommand, variables: Variables) -> list[CMakeCommand]:
    """Return the commands of the branch of an `if` block whose condition holds."""
    is_taken = _condition(command.words[::-1], variables)
    chosen = []
    for inner in command.body:
        if inner.name in ("else", "elseif"):
            if is_taken:
                break
            is_taken = inner.name == "else" or _condition(inner.words[::-1], variables)
        elif is_taken:
            chosen.append(inner)
    return chosen


def _condition(stack: list[str], variables: Variables) -> bool:
    """Evaluate a condition whose words are on a stack, with the first word on top.

    CMake gives AND and OR one precedence, and reads them from left to right.
    """
    result = _operand(stack, variables)
    while stack and stack[-1] in ("AND", "OR"):
        operator = stack.pop()
        other = _operand(stack, variables)
        result = (result and other) if operator == "AND" else (result or other)
    return result


def _operand(stack: list[str], variables: Variables) -> bool:
    word = stack.pop() if stack else ""
    if word == "NOT":
        return not _operand(stack, variables)
    if word == "(":
        result = _condition(stack, variables)
        del stack[-1:]
        return result
    if word in ("DEFINED", "TARGET") and stack:
        return stack.pop() in variables
    if word in ("IS_DIRECTORY", "EXISTS") and stack:
        stack.pop()
        return True
    value = variables[word] if word in variables else _substitute(word, variables)
    if len(stack) < 2 or stack[-1] in ("AND", "OR", ")"):
        is_constant = value.isdigit() or value.upper() in _TRUE
        return (word in variables or is_constant) and is_on(value)
    operator = stack.pop()
    other = _substitute(stack.pop(), variables)
    if operator == "MATCHES":
        return matches(other, value)
    return operator.endswith("EQUAL") and value == other
