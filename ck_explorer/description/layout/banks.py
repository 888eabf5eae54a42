"""Bank conflicts in LDS.

LDS has 32 banks of 4 bytes. An instruction that moves 16 bytes for each of 64 lanes is served in 8
phases of 8 lanes, and each lane takes 4 adjacent banks, here called a *slot*. Lanes of one phase
that need different addresses in one slot wait for each other. If n of them do, the access is an
n-way conflict.

The phases are those of `docs/conceptual/ck_tile/hardware/lds_bank_conflicts.rst` in CK. It gives
them only for 16-byte accesses and 32 banks, so no other access has a figure.
"""

from dataclasses import dataclass

import numpy as np

from ck_explorer.description.layout.block_copy import Indexes
from ck_explorer.model.gpus import ARCHITECTURES

BANK_BYTES = 4
ACCESS_BYTES = 16
SLOTS = 8
#: The lanes that `ds_write_b128` serves together, by phase.
WRITE_PHASES: Indexes = np.arange(64).reshape(8, 8)
#: The same for `ds_read_b128`. Each phase has two runs of 4 lanes, which start at these.
_READ_RUNS = ((0, 20), (4, 16), (8, 28), (12, 24), (32, 52), (36, 48), (40, 60), (44, 56))
READ_PHASES: Indexes = (np.array(_READ_RUNS)[:, :, None] + np.arange(4)).reshape(8, 8)
#: A lane that takes no part in an access has this address.
IDLE = -1
_PUBLISHED_GENERATIONS = ("CDNA", "CDNA2", "CDNA3")


def bank_count(arch: str) -> int:
    return 64 if ARCHITECTURES[arch].generation == "CDNA4" else 32


def has_published_phases(arch: str) -> bool:
    return ARCHITECTURES[arch].generation in _PUBLISHED_GENERATIONS


@dataclass(frozen=True)
class Conflicts:
    """The conflicts of all the accesses that a workgroup makes to one tile."""

    phases: Indexes
    #: The byte address of each lane, by access, wave and lane.
    addresses: Indexes
    #: The number of different addresses in each slot, by access, wave, phase and slot.
    counts: Indexes

    @property
    def ways(self) -> int:
        """The worst conflict. It is 1 where there is none."""
        return int(self.counts.max())

    @property
    def worst(self) -> tuple[int, int]:
        """The first access and wave that have the worst conflict."""
        access, wave, *_ = np.unravel_index(self.counts.argmax(), self.counts.shape)
        return int(access), int(wave)


def bank_conflicts(addresses: Indexes, phases: Indexes) -> Conflicts | None:
    """Count the conflicts of 16-byte accesses, whose addresses are by access and then by thread.

    Return None if an address is not aligned, since such an access is served differently.

    >>> lanes = np.arange(64)[None]
    >>> bank_conflicts(16 * lanes, WRITE_PHASES).ways, bank_conflicts(64 * lanes, WRITE_PHASES).ways
    (1, 4)
    """
    if (addresses[addresses != IDLE] % ACCESS_BYTES).any():
        return None
    spare_lanes = -addresses.shape[1] % phases.size
    padded = np.pad(addresses, ((0, 0), (0, spare_lanes)), constant_values=IDLE)
    by_wave = padded.reshape(len(addresses), -1, phases.size)
    by_phase = np.sort(by_wave[:, :, phases], axis=-1)
    # Lanes that share an address are served at once, so only the first of them counts.
    counted = np.diff(by_phase, axis=-1, prepend=IDLE) != 0
    slots = by_phase // ACCESS_BYTES % SLOTS
    counts = ((slots[..., None] == np.arange(SLOTS)) & counted[..., None]).sum(axis=-2)
    return Conflicts(phases, by_wave, counts)
