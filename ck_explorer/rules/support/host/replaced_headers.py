"""The headers whose code a verdict does not run, since `utility` and `descriptors` stand in."""

from weakref import WeakKeyDictionary

from ck_explorer.catalog.header_digests import code_digest, text_digest
from ck_explorer.catalog.header_store import header_texts
from ck_explorer.catalog.library import HEADERS, Library
from ck_explorer.reflect.revisions import known_revisions

_UTILITIES = (
    *("array", "array_multi_index", "container_helper", "functional", "functional2", "functional4"),
    *("integral_constant", "is_detected", "sequence", "sequence_helper", "tuple", "tuple_helper"),
    *("statically_indexed_array", "statically_indexed_array_multi_index", "type", "type_convert"),
)
_DESCRIPTORS = (
    *("multi_index_transform", "multi_index_transform_helper"),
    *("tensor_adaptor", "tensor_descriptor", "tensor_descriptor_helper"),
)
_REPLACED = (
    *(f"include/ck/utility/{name}.hpp" for name in _UTILITIES),
    *(f"include/ck/tensor_description/{name}.hpp" for name in _DESCRIPTORS),
)
_UNFAMILIAR: WeakKeyDictionary[Library, tuple[str, ...]] = WeakKeyDictionary()


def unfamiliar_replaced_headers(library: Library) -> tuple[str, ...]:
    """List those of a scan's replaced headers whose code is that of no known revision."""
    if HEADERS not in library.extras:
        return ()
    if library not in _UNFAMILIAR:
        texts = header_texts(library)
        _UNFAMILIAR[library] = tuple(
            file for file in _REPLACED if file in texts and not _is_known(file, texts[file])
        )
    return _UNFAMILIAR[library]


def _is_known(file: str, text: str) -> bool:
    known = [revision.digests[file] for revision in known_revisions() if file in revision.digests]
    # A digest of the text is much quicker to make than one of the code.
    if text_digest(text) in {of_text for of_text, _ in known}:
        return True
    return code_digest(text) in {of_code for _, of_code in known}
