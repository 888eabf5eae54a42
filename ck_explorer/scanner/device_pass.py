"""The declarations that a compiler's device pass reads differently from its host pass.

A scan preprocesses as the host does. Only a declaration that depends on a macro of the GPU, such as
`__gfx950__`, is read again, once for each group of architectures that the macro tells apart.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from ck_explorer.cpp.declarations import Declaration, Macro, Source, declarations
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.preprocessor import Preprocessor, read_text
from ck_explorer.cpp.tokens import strip_comments
from ck_explorer.io.regex import REWIND
from ck_explorer.model.gpus import ARCHITECTURES

Archs = tuple[str, ...]
#: The first and the last of some lines.
_Lines = tuple[int, int]

_DIRECTIVE = re.compile(rf"\n[ \t]*#[ \t]*(\w*)((?:[^\n\\]+|\\\n?{REWIND})*+)")
_DEFINE = re.compile(r"#[ \t]*(?:define|undef)[ \t]+(\w+)")
_INCLUDE = re.compile(r"\n[ \t]*#[ \t]*include.*")
_WORD = re.compile(r"\w+")


def _predefined(arch: str) -> dict[str, Macro | None]:
    """Return the macros that clang sets for a target."""
    flags = ("__HIP_DEVICE_COMPILE__", f"__{arch}__", f"__{arch[:-2].upper()}__")
    wave = Macro(str(ARCHITECTURES[arch].wave_size))
    return {**dict.fromkeys(flags, Macro("1")), "__AMDGCN_WAVEFRONT_SIZE": wave}


class DevicePass:
    """Finds the declarations that depend on the GPU, and reads them as each architecture does."""

    def __init__(self, root: Path, preprocessor: Preprocessor) -> None:
        self._root = root
        self._preprocessor = preprocessor
        self._macros = {arch: _predefined(arch) for arch in ARCHITECTURES}
        #: Each macro that depends on the GPU, with those in `_macros` that decide what it is.
        self._deciding = {name: {name} for macros in self._macros.values() for name in macros}
        self._entered: set[Source] = set()
        #: These sources have been read again, and so are one GPU's already.
        self._parts: set[Source] = set()
        self._around = cache(self._lines_around)
        self.specializes = cache(self._specializes)
        self._text = cache(self._read)
        self._spans = cache(self._dependent_lines)
        self._variants = cache(self._read_again)

    def enter(self, source: Source) -> None:
        """Learn the macros that a header, and all that it includes, define for each GPU."""
        if source in self._entered:
            return
        self._entered.add(source)
        for included in source.includes:
            self.enter(included)
        if not _DEFINE.search(self._raw(source.file)):
            return
        directives = [d for d in _DIRECTIVE.finditer(self._text(source.file)) if d[1] != "include"]
        text = "".join(directive[0] for directive in directives)
        if self._deciding.keys().isdisjoint(_WORD.findall(text)):
            return
        before = {name: source.assumes.get(name) for name in _DEFINE.findall(text)}
        defined = {
            archs: self._preprocessor.again(source, text, before | self._macros[archs[0]]).defines
            for archs in self._groups(text)
        }
        for name in before:
            if any(macros.get(name) != source.defines.get(name) for macros in defined.values()):
                self._deciding.setdefault(name, set()).add(name)
                for archs, macros in defined.items():
                    if name in macros or name in source.defines:
                        for arch in archs:
                            self._macros[arch][name] = macros.get(name, before[name])
        # A macro whose body uses one that depends on the GPU depends on it too.
        for directive in directives:
            name, *body = _WORD.findall(directive[2]) or [""]
            if directive[1] == "define" and (deciding := self._decided_by(body)):
                self._deciding.setdefault(name, set()).update(deciding)

    def differs(self, declaration: Declaration) -> bool:
        """Tell whether a declaration depends on the GPU. Of a class, only the head counts."""
        return self._around(declaration) is not None

    def _specializes(self, template: Declaration) -> bool:
        """Tell whether a template's header has a specialization that the host does not read."""
        source = template.source
        self.enter(source)
        if not (spans := self._spans(source.file)):
            return False
        head = re.compile(rf"\btemplate\s*<[^;{{}}]*?\b{template.name}\s*<")
        written, read = self._text(source.file).split("\n"), source.text.split("\n")

        def count(lines: list[str], first: int, last: int) -> int:
            return len(head.findall(" ".join(lines[first : last + 1])))

        return any(count(written, *span) > count(read, *span) for span in spans)

    def variants(self, found: list[Declaration]) -> dict[Archs, list[Declaration]]:
        """Read the overloads of one name, for each group of architectures that agree on them."""
        on_arch: dict[str, list[Declaration]] = {arch: [] for arch in ARCHITECTURES}
        for one in found:
            lines = self._around(one)
            read = self._variants(one.source, one.namespace, lines) if lines else {}
            for arch, overloads in on_arch.items():
                same = [d for d in read.get(arch, [one]) if d.name == one.name]
                overloads += [d for d in same if d not in overloads]
        groups: dict[tuple[Declaration, ...], Archs] = defaultdict(tuple)
        for arch, overloads in on_arch.items():
            groups[tuple(overloads)] += (arch,)
        return {archs: list(overloads) for overloads, archs in groups.items()}

    def _raw(self, file: str) -> str:
        return read_text(self._root, file)

    def _read(self, file: str) -> str:
        return "\n" + strip_comments(self._raw(file))

    def _decided_by(self, words: Iterable[str]) -> set[str]:
        return {name for word in self._deciding.keys() & words for name in self._deciding[word]}

    def _groups(self, text: str) -> Iterator[Archs]:
        """Split the architectures into groups that read a text alike."""
        names = self._decided_by(_WORD.findall(text))
        groups: dict[tuple[object, ...], Archs] = defaultdict(tuple)
        for arch, macros in self._macros.items():
            groups[tuple(macros.get(name, ...) for name in names)] += (arch,)
        return iter(groups.values())

    def _dependent_lines(self, file: str) -> list[_Lines]:
        """Find the lines of each `#if` block that asks about the GPU, and of each such macro."""
        text = self._text(file)
        starts = {name[:4] for name in self._deciding}
        places = sorted(
            match.start()
            for start in starts
            for match in re.finditer(rf"{start}\w*", text)
            if match[0] in self._deciding
        )
        if not places:
            return []
        spans = [(place, place) for place in places]
        # The start of each open `#if`, and whether any of its conditions asks about the GPU.
        opened: list[tuple[int, bool]] = []
        for directive in _DIRECTIVE.finditer(text):
            asks = bisect(places, directive.start()) < bisect(places, directive.end())
            if directive[1].startswith("if"):
                opened.append((directive.start() + 1, asks))
            elif directive[1] == "elif" and opened and asks:
                opened[-1] = opened[-1][0], True
            elif directive[1] == "endif" and opened:
                block_start, block_asks = opened.pop()
                if block_asks:
                    spans.append((block_start, directive.end()))
        breaks = [match.start() for match in re.finditer("\n", text)]
        return [(bisect(breaks, first - 1), bisect(breaks, last - 1)) for first, last in spans]

    def _lines_around(self, declaration: Declaration) -> _Lines | None:
        """Find the lines to read again for a declaration, if any GPU reads it differently."""
        source = declaration.source
        if source in self._parts:
            return None
        self.enter(source)
        if not (spans := self._spans(source.file)):
            return None
        end = declaration.end
        if declaration.kind == "class" and declaration.body:
            end = declaration.body
        first, last = source.line(declaration.start), source.line(end)
        if not (met := [(a, b) for a, b in spans if a <= last and first <= b]):
            return None
        return min(first, *(a for a, _ in met)), max(last, *(b for _, b in met))

    def _read_again(
        self, source: Source, namespace: str, lines: _Lines
    ) -> dict[str, list[Declaration]]:
        first, last = lines
        text = "\n" * first + "\n".join(self._text(source.file).split("\n")[first : last + 1])
        text = _INCLUDE.sub("\n", text)
        by_text: dict[str, list[Declaration]] = {}
        by_arch: dict[str, list[Declaration]] = {}
        for archs in self._groups(text):
            try:
                part = self._preprocessor.again(source, text, self._macros[archs[0]])
                found = by_text.setdefault(part.text, list(declarations(part, 0, None, namespace)))
            except CppError:
                found = []
            self._parts.update(declaration.source for declaration in found)
            by_arch |= dict.fromkeys(archs, found)
        return by_arch
