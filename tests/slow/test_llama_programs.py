"""llama.cpp's perplexity program and server on SmolLM2, with LD_PRELOAD and without.

scripts/dev/test-llama latest sets the variables.
"""

import json
import os
import re
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from pydoc_data.topics import topics

import pytest

GGUF = os.environ["SIMDROPE_TEST_GGUF"]
BIN_DIRECTORY = Path(os.environ["SIMDROPE_TEST_LLAMA_BIN"])
PRELOADED = os.environ | {
    "LD_PRELOAD": os.environ["SIMDROPE_TEST_PRELOAD"],
    "SIMDROPE_GGML_LOG": "1",
}


def list_options(cache_type, flash_attention="on"):
    return ["-m", GGUF, "-t", "2", "-fa", flash_attention, "-ctk", cache_type, "-ctv", cache_type]


def run_perplexity(options, environment):
    command = [BIN_DIRECTORY / "llama-perplexity", "-c", "512", "--chunks", "4", *options]
    result = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def fp32_logits(tmp_path_factory):
    """Of part of Python's language reference."""
    directory = tmp_path_factory.mktemp("perplexity")
    (directory / "text").write_text(topics["types"] + topics["execmodel"])
    options = ["-f", directory / "text", "--kl-divergence-base", directory / "logits"]
    run_perplexity([*list_options("f32", "off"), *options], os.environ)
    return directory / "logits"


@pytest.mark.parametrize("cache_type", ["f16", "bf16", "q8_0", "q4_0"])
def test_perplexity_and_divergence_are_no_worse(cache_type, fp32_logits):
    options = [*list_options(cache_type), "--kl-divergence-base", fp32_logits, "--kl-divergence"]
    outputs = [run_perplexity(options, environment) for environment in (os.environ, PRELOADED)]
    assert "took flash_attn_ext" in outputs[1]

    def read_means(label):
        pattern = label + r" *: *(\S+) ± *(\S+)"
        return [list(map(float, re.search(pattern, output).groups())) for output in outputs]

    for name, label in ("KL divergence", "Mean +KLD"), ("log perplexity ratio", r"Mean ln\(\S+\)"):
        (stock, stock_error), (actual, error) = read_means(label)
        print(f"\n{cache_type}: {name} {stock:.6f} in ggml, {actual:.6f} with simdrope", end="")
        # The program prints six decimals, and the standard error of each mean.
        assert actual <= stock + 3 * (stock_error**2 + error**2) ** 0.5 + 1e-6


@contextmanager
def start_server(options, environment, directory):
    """Yields post(path, body)."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path, body):
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}{path}", json.dumps(body).encode()
        )
        with opener.open(request, timeout=300) as response:
            return json.load(response)

    command = [BIN_DIRECTORY / "llama-server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["-np", "3", "--context-shift", "--slot-save-path", directory, *options]
    with (
        open(directory / "log", "w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 60
            while True:
                try:
                    post("/tokenize", {"content": "a"})
                    break
                except OSError:
                    assert server.poll() is None
                    assert time.monotonic() < deadline
                    time.sleep(0.2)
            yield post
        finally:
            server.terminate()


def count_from(first, count):
    return "".join(f" {number}," for number in range(first, first + count))


@pytest.mark.parametrize("cache_type", ["f16", "q8_0"])
@pytest.mark.parametrize("cache_options", ["-c 768 --no-kv-unified", "-c 256 --kv-unified"])
def test_server_counts_in_parallel_and_after_a_shift_and_a_restore(
    cache_type, cache_options, tmp_path
):
    options = list_options(cache_type) + cache_options.split()
    with start_server(options, PRELOADED, tmp_path) as post:

        def continue_count(first, prompt_count, token_count, slot):
            """Returns the response, whose text must be the next numbers."""
            body = {"prompt": count_from(first, prompt_count), "n_predict": token_count}
            body |= {"temperature": 0, "id_slot": slot, "n_keep": 4}
            response = post("/completion", body)
            assert response["tokens_predicted"] == token_count
            assert count_from(first + prompt_count, token_count).startswith(response["content"])
            return response

        with ThreadPoolExecutor() as pool:
            list(pool.map(continue_count, [10, 40, 70], [8, 10, 12], [24] * 3, range(3)))

        assert post("/slots/1?action=save", {"filename": "state"})["n_saved"] > 60
        for slot in range(3):
            post(f"/slots/{slot}?action=erase", {})
        post("/slots/2?action=restore", {"filename": "state"})
        assert continue_count(40, 16, 24, 2)["timings"]["cache_n"] > 60

        post("/slots/2?action=erase", {})
        assert continue_count(10, 56, 64, 0)["truncated"]
    log = (tmp_path / "log").read_text()
    assert "took flash_attn_ext" in log
    assert re.search("took (rope to f16|cpy, hadamard, rope)", log)
