"""Which sources CK builds, and for which GPUs, found by running its own CMakeLists.txt files.

Three kinds of script decide that. Each instance folder's script names its sources. The library's
script chooses the folders to enter, and its `add_instance_library` drops the sources that do not
suit the GPU, by patterns such as `_xdl` in their names. The script at the root turns options such
as `DL_KERNELS` on or off. They are run for one GPU at a time with every data type: first with every
option on, and then without each option that is off by default.
"""

import os
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.scanner.cmake_language import (
    CMakeCommand,
    Variables,
    expand,
    is_on,
    items_of,
    matches,
    parse,
    taken_branch,
)

SCRIPT = "CMakeLists.txt"
#: The options without which CK leaves a family of kernels out.
_KERNEL_OPTIONS = ("DL_KERNELS", "DPP_KERNELS")
_ADD_LIBRARY = "add_instance_library"
_SOURCE_PATTERN = re.compile(r'source\w*\}?"? MATCHES "([^"$]+)"')


class OptionalSource(NamedTuple):
    """A source that is built for some GPUs only if an option is turned on."""

    option: str
    #: The devices whose default build has it. None if the root's script is not there to tell.
    default_devices: tuple[str, ...] | None


@dataclass(frozen=True)
class SourceBuilds:
    """The GPUs that CMake builds each source for, by its path from the checkout's root."""

    #: The devices that each source is built for with every option on. A source that no script
    #: names is absent, and one whose script is missing or unreadable has None.
    devices: dict[str, tuple[str, ...] | None]
    optional: dict[str, OptionalSource]
    errors: list[CppError]


def read_build(root: Path, folder: str, files: list[str], devices: tuple[str, ...]) -> SourceBuilds:
    """Find how the source `files` under `folder` are built."""
    scripts = _Scripts(root, root / folder)
    built: dict[str, list[str]] = {}
    left_out: dict[str, set[str]] = defaultdict(set)
    option_of: dict[str, str] = {}
    has_defaults = scripts.is_readable(root)
    for device in devices:
        with_all = scripts.sources(device)
        for source, is_built in with_all.items():
            built.setdefault(source, [])
            if is_built:
                built[source].append(device)
        for option in scripts.options_off_by_default(device):
            without = scripts.sources(device, without=option)
            for source, is_built in with_all.items():
                if is_built and not without.get(source):
                    left_out[source].add(device)
                    option_of[source] = option

    def path_of(source: str) -> str:
        return posixpath.normpath(f"{folder}/{source}")

    optional = {}
    for source, option in option_of.items():
        by_default = tuple(device for device in built[source] if device not in left_out[source])
        optional[path_of(source)] = OptionalSource(option, by_default if has_defaults else None)
    known = {path_of(source): tuple(some) for source, some in built.items()}
    unknown = _without_script(scripts, root, folder, [file for file in files if file not in known])
    if not scripts.has_library_script():
        return SourceBuilds(dict.fromkeys(files), {}, scripts.errors)
    if optional and not has_defaults:
        scripts.report_missing(root, "which kernels a default build leaves out")
    return SourceBuilds(known | dict.fromkeys(unknown), optional, scripts.errors)


def _without_script(scripts: "_Scripts", root: Path, folder: str, files: list[str]) -> list[str]:
    """Return the files whose instance folder has no script that can be read, and report those."""
    by_folder: dict[Path, list[str]] = defaultdict(list)
    for file in files:
        top, is_nested, _ = file.removeprefix(f"{folder}/").partition("/")
        if is_nested:
            by_folder[root / folder / top].append(file)
    unknown = []
    for instance_folder, held in by_folder.items():
        if not scripts.is_readable(instance_folder):
            scripts.report_missing(instance_folder, "whether this folder's instances are built")
            unknown += held
    return unknown


class _Scripts:
    """Runs the scripts of one checkout. Commands that do not bear on the sources are ignored."""

    def __init__(self, root: Path, library: Path) -> None:
        self.errors: list[CppError] = []
        self._root = root
        self._library = library
        self._folders = sorted(path for path in library.iterdir() if path.is_dir())
        self._texts: dict[Path, str] = {}
        #: The commands of each folder's script, or None if it is missing or cannot be read.
        self._commands: dict[Path, list[CMakeCommand] | None] = {}
        self._patterns = set(_SOURCE_PATTERN.findall(self._text(library / SCRIPT)))
        self._pattern_matches: dict[str, tuple[bool, ...]] = {}
        self._fixed_sources: dict[Path, list[str]] = {}
        # Running a script fills these three.
        self._add_library_body: list[CMakeCommand] = []
        self._entered: set[Path] = set()
        self._named: list[str] = []

    def is_readable(self, folder: Path) -> bool:
        return self._script(folder) is not None

    def has_library_script(self) -> bool:
        """Tell whether the library's script is there, or the tree is one that never had any."""
        if self.is_readable(self._library):
            return True
        if not any(os.path.lexists(folder / SCRIPT) for folder in (self._root, self._library)):
            return True
        self.report_missing(self._library, "which instances are built")
        return False

    def report_missing(self, folder: Path, unknown: str) -> None:
        """Report an absent script. One that cannot be read has been reported with its cause."""
        if not os.path.lexists(folder / SCRIPT):
            error = CppError(f"the file is missing, so it is unknown {unknown}")
            self.errors.append(error.at(self._relative(folder / SCRIPT), 1))

    def options_off_by_default(self, device: str) -> list[str]:
        """List the kernel options that the root's script does not turn on for a device."""
        variables = self._target_variables(device)
        commands = [one for one in self._script(self._root) or () if _mentions_option(one)]
        self._run(commands, variables, self._root)
        return [option for option in _KERNEL_OPTIONS if not is_on(variables.get(option, ""))]

    def sources(self, device: str, without: str | None = None) -> dict[str, bool]:
        """Tell for each source that a script names whether a build for one device keeps it."""
        settings = self._target_variables(device) | {"CK_ENABLE_TF32": "ON"}
        settings |= {option: "ON" for option in _KERNEL_OPTIONS if option != without}
        self._entered = set()
        self._run(self._script(self._library) or [], dict(settings), self._library)
        # A script that enters no folder in a way that is known here rules none out.
        entered = self._entered or set(self._folders)
        is_kept: dict[tuple[bool, ...], bool] = {}
        sources = {}
        for folder in self._folders:
            folder_name, is_entered = folder.name, folder in entered
            for name in self._named_in(folder, settings):
                # Names that the patterns cannot tell apart share one run of add_instance_library.
                kind = self._kind_of(name)
                if kind not in is_kept:
                    variables = settings | {"ARGN": name}
                    self._run(self._add_library_body, variables, folder)
                    is_kept[kind] = bool(variables["ARGN"])
                sources[f"{folder_name}/{name}"] = is_entered and is_kept[kind]
        return sources

    @staticmethod
    def _target_variables(device: str) -> Variables:
        return {"GPU_TARGETS": device, "SUPPORTED_GPU_TARGETS": device}

    def _kind_of(self, name: str) -> tuple[bool, ...]:
        if name not in self._pattern_matches:
            self._pattern_matches[name] = tuple(matches(one, name) for one in self._patterns)
        return self._pattern_matches[name]

    def _named_in(self, folder: Path, settings: Variables) -> list[str]:
        """Run a folder's script. One that asks about no GPU or option is run only once."""
        if folder in self._fixed_sources:
            return self._fixed_sources[folder]
        named = self._named = []
        self._run(self._script(folder) or [], dict(settings), folder)
        self._named = []
        text = self._text(folder / SCRIPT)
        if not any(word in text for word in ("TARGETS", *_KERNEL_OPTIONS)):
            self._fixed_sources[folder] = named
        return named

    def _relative(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _text(self, path: Path) -> str:
        """Read a file of the checkout. One that is missing or cannot be read is empty."""
        if path not in self._texts:
            self._texts[path] = ""
            if path.is_relative_to(self._root) and os.path.lexists(path):
                try:
                    self._texts[path] = read_text(self._root, self._relative(path))
                except CppError as error:
                    self.errors.append(error)
                    self._commands[path.parent] = None
        return self._texts[path]

    def _script(self, folder: Path) -> list[CMakeCommand] | None:
        path = folder / SCRIPT
        text = self._text(path)
        if folder not in self._commands:
            self._commands[folder] = None
            if os.path.lexists(path):
                try:
                    self._commands[folder] = parse(text, self._relative(path))
                except CppError as error:
                    self.errors.append(error)
        return self._commands[folder]

    def _run(self, commands: list[CMakeCommand], variables: Variables, folder: Path) -> None:
        for command in commands:
            if command.name == "if":
                self._run(taken_branch(command, variables), variables, folder)
            elif command.name != "message" and command.words:
                self._run_command(command, variables, folder)

    def _run_command(self, command: CMakeCommand, variables: Variables, folder: Path) -> None:
        name = command.name
        words = expand(command.words, variables) or [""]
        first, *rest = words
        is_library_script = folder == self._library
        if name == "set":
            variables[first] = ";".join(word for word in rest if word != "PARENT_SCOPE")
        elif name == "option" and rest[1:] and is_on(rest[-1]):
            variables.setdefault(first, rest[-1])
        elif name == "list" and rest:
            _change_list(first, rest[0], rest[1:], variables)
        elif name == "foreach":
            for item in _loop_items(rest, variables):
                variables[first] = item
                self._run(command.body, variables, folder)
        elif name == "function" and first == _ADD_LIBRARY:
            self._add_library_body = command.body
        elif name == "get_filename_component" and rest:
            variables[first] = rest[0].rpartition("/")[2]
        elif name == "file" and first == "GLOB" and rest and is_library_script:
            variables[rest[0]] = ";".join(child.name for child in self._folders)
        elif name == "file" and first == "READ" and rest[1:] and is_library_script:
            variables[rest[1]] = self._text(folder / rest[0])
        elif name == "add_subdirectory":
            self._entered.add(folder / first)
        elif name in (_ADD_LIBRARY, "add_library"):
            self._named += [word for word in rest if word.endswith(".cpp")]
        elif name == "generate_sharded_instantiations" and "TEMPLATE_FILE" in words[:-1]:
            self._named.append(words[words.index("TEMPLATE_FILE") + 1])


def _mentions_option(command: CMakeCommand) -> bool:
    in_words = any(option in word for word in command.words for option in _KERNEL_OPTIONS)
    return in_words or any(map(_mentions_option, command.body))


def _change_list(action: str, name: str, given: list[str], variables: Variables) -> None:
    items = items_of(name, variables)
    if action == "APPEND":
        variables[name] = ";".join(items + given)
    elif action == "REMOVE_ITEM":
        variables[name] = ";".join(item for item in items if item not in given)


def _loop_items(words: list[str], variables: Variables) -> list[str]:
    if words[:2] == ["IN", "LISTS"]:
        return [item for name in words[2:] for item in items_of(name, variables)]
    return words
