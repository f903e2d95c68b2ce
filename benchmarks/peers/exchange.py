"""Carries a call between two Python environments, through files. As a program, it answers one."""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse


def pack(value, folder):
    """JSON for a value, with its arrays and matrices in files."""
    path = str(folder / str(len(list(folder.iterdir()))))
    if sparse.issparse(value):
        sparse.save_npz(f"{path}.npz", sparse.csr_matrix(value), compressed=False)
        return {"file": f"{path}.npz"}
    if isinstance(value, np.ndarray):
        np.save(f"{path}.npy", value)
        return {"file": f"{path}.npy"}
    return [pack(part, folder) for part in value] if isinstance(value, list | tuple) else value


def unpack(value):
    """The value that `pack` took apart."""
    if isinstance(value, dict):
        return sparse.load_npz(value["file"]) if value["file"].endswith(".npz") else np.load(value["file"])
    return [unpack(part) for part in value] if isinstance(value, list) else value


if __name__ == "__main__":
    call = Path(sys.argv[1])
    module, function, arguments = json.loads(call.read_text())
    function, arguments = getattr(importlib.import_module(module), function), unpack(arguments)
    start = time.perf_counter()
    answer = function(*arguments)
    timed = answer if isinstance(answer, tuple) else (answer, time.perf_counter() - start)
    call.write_text(json.dumps(pack(timed, call.parent)))
