"""Real ranks, on loopback."""

import os
import subprocess
import sys

from support.servers import free_ports


def torchrun(ranks, *arguments):
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", *map(str, arguments)]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    environment["CUDA_VISIBLE_DEVICES"] = ""  # there may be fewer GPUs than ranks
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
