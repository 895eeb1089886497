"""A compiled kernel's registers, spills and fingerprint, read from its binary."""

import hashlib
import io
import re
import subprocess
import tempfile
from typing import Any

from elftools.elf.elffile import ELFFile
from triton import knobs

from zlgate.model.compiled import Launch

_AMD_ENTRY_OFFSET = slice(16, 24)  # in the kernel descriptor; it moves with the kernel's name
_known: dict[str, tuple[int, int, str]] = {}


def launch_of(compiled: Any, grid: tuple[int, ...], config: str | None) -> Launch:
    if compiled.hash not in _known:
        usage = _nvidia_usage if "cubin" in compiled.asm else _amd_usage
        _known[compiled.hash] = (*usage(compiled.asm), _fingerprint(compiled))
    registers, spills, fingerprint = _known[compiled.hash]
    facts = compiled.metadata
    shape = "×".join(str(int(extent)) for extent in grid)
    return Launch(
        compiled.name, registers, spills, facts.shared, facts.num_warps, shape, fingerprint, config
    )


def _nvidia_usage(asm: Any) -> tuple[int, int]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(asm["cubin"])
        file.flush()
        command = [knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        report = subprocess.check_output(command, text=True)
    return _most(r"REG:(\d+)", report), _most(r"STACK:(\d+)", report) // 4  # spills go on the stack


def _amd_usage(asm: Any) -> tuple[int, int]:
    text = asm["amdgcn"]
    return _most(r"\.vgpr_count:\s*(\d+)", text), _most(r"\.vgpr_spill_count:\s*(\d+)", text)


def _most(pattern: str, text: str) -> int:
    return max(map(int, re.findall(pattern, text)))


def _fingerprint(compiled: Any) -> str:
    """Of the machine code and constants alone. Triton's own hash changes with a comment."""
    facts = compiled.metadata
    is_amd = "hsaco" in compiled.asm
    digest = hashlib.sha256(f"{facts.num_warps} {facts.num_ctas} {facts.shared}".encode())
    for section in ELFFile(
        io.BytesIO(compiled.asm["hsaco" if is_amd else "cubin"])
    ).iter_sections():
        if section.name.startswith((".text", ".nv.constant", ".rodata")):
            data = bytearray(section.data())
            if is_amd and section.name == ".rodata":
                del data[_AMD_ENTRY_OFFSET]
            digest.update(data)
    return digest.hexdigest()[:12]
