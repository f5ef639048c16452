"""A llama.cpp server on loopback, with a small model. Both are fetched once, into outlast's cache."""

import asyncio
import os
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
import huggingface_hub
import platformdirs

from benchmarks.real_model import gguf
from outlast.base import binaries
from tests.support.waiting import until

_REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_NAME = _REPOSITORY.partition("/")[2]
_WINDOW = 8192
_LOADING_SECONDS = 300


@asynccontextmanager
async def serving() -> AsyncIterator[str]:
    """Gives its address."""
    server = await binaries.ensure(binaries.Program("llama-server", "llama.cpp"), print)
    weights, port = await _weights(), _free_port()
    address, log = f"http://127.0.0.1:{port}", weights.with_name("server.log")
    options = {"model": weights, "alias": _NAME, "host": "127.0.0.1", "port": port, "ctx-size": _WINDOW}
    options |= {"parallel": 1, "temp": 0, "chat-template-file": Path(__file__).with_name("template.jinja")}
    command = [str(server), "--jinja", *(word for name, value in options.items() for word in (f"--{name}", str(value)))]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:

        def has_loaded() -> bool:
            if process.poll() is not None:
                raise SystemExit(f"llama.cpp has stopped. See {log}")
            with suppress(httpx.TransportError):
                return httpx.get(f"{address}/health", trust_env=False).is_success
            return False

        try:
            await until(has_loaded, "llama.cpp to load the model", _LOADING_SECONDS)
            yield address
        finally:
            process.kill()


async def _weights() -> Path:
    folder = Path(os.environ.get("OUTLAST_CACHE") or platformdirs.user_cache_path("outlast"), "real-model")
    if (weights := folder / f"{_NAME}.gguf").exists():
        return weights
    quantise = await binaries.ensure(binaries.Program("llama-quantize", "llama.cpp"), print)
    print(f"Fetching {_REPOSITORY} (3.4 GB), and converting it into {folder} (first run only)")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        whole, small = Path(scratch, "bf16.gguf"), Path(scratch, "q8.gguf")
        for name in gguf.SOURCE_FILES:
            await asyncio.to_thread(huggingface_hub.hf_hub_download, _REPOSITORY, name, local_dir=scratch)
        gguf.convert(Path(scratch), whole)
        if (ran := subprocess.run([quantise, whole, small, "Q8_0"], capture_output=True, text=True)).returncode:
            raise SystemExit(f"{quantise} failed:\n{ran.stderr[-2000:]}")
        return small.rename(weights)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return int(taken.getsockname()[1])
