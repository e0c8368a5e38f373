"""Runs a script in a new interpreter, or as several ranks that talk through shared memory."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

# Set MPIRUN to test with another MPI.
MPIRUN = os.environ.get("MPIRUN", "mpirun")
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
    # There may be more ranks than cores.
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "PLAIT_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "KERAS_BACKEND": "plait",
    "PYTHONPATH": str(Path(__file__).parent),
}


def run(script, threads=2):
    """Runs a script in a new interpreter, which must end well and quietly."""
    result = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(script)],
        env={**os.environ, "PLAIT_NUM_THREADS": str(threads)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


def launch(ranks, *arguments, **variables):
    """A job that hangs is stopped, and raises TimeoutExpired."""
    command = [MPIRUN, "-n", str(ranks), sys.executable, *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, env=os.environ | SETTINGS | variables, text=True, **pipes
    ) as job:
        try:
            output, errors = job.communicate(timeout=600)
        finally:
            # Unlike a kill, this lets mpirun stop its ranks.
            job.terminate()
    return subprocess.CompletedProcess(command, job.returncode, output, errors)
