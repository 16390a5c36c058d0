"""onnxruntime sessions for an encoder graph: on CUDA if it passes verification, otherwise on the CPU."""

import contextlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from service.errors import UnavailableError
from service.models.bundle import (
    GRAPH_FILE,
    INPUT_NAME,
    OUTPUT_NAME,
    TEST_VECTOR_FILE,
    Bundle,
)
from service.models.cuda import find_driver_problem, query_driver, report_cuda_problem
from service.settings import Device

# onnxruntime reads this variable at import time.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

CPU_PROVIDER, CUDA_PROVIDER = "CPUExecutionProvider", "CUDAExecutionProvider"
BATCH_SIZE_PER_CORE = 2
MAX_BATCH_SIZE = 32
# TF32 keeps only 10 mantissa bits. cuDNN's default algorithm search reruns for each new batch size.
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
# Float32 rounding causes a relative error of about 1e-6 in an embedding; a wrong activation, about 0.1.
FLOAT32_TOLERANCE = 2e-4
# onnxruntime has no allocation error type. These messages are from its arena, CUDA, and cuBLAS or cuDNN.
OUT_OF_MEMORY_TEXTS = ("Failed to allocate memory", "out of memory", "_ALLOC_FAILED")
OUT_OF_MEMORY_PROBLEM = (
    "The GPU ran out of memory. Stop other processes that use it, or serve fewer or smaller models."
)


class EncoderSession:
    """Runs one graph. Call `run` from one thread at a time, with up to `batch_size` images.

    Concurrent calls would share the thread pool, and spin while waiting for a descheduled thread.

    On the CPU, threads split each operator, or with `data_parallel` each thread runs one image. That uses less
    processor time if the operators are small, and makes an embedding independent of its batch.
    """

    def __init__(self, graph_path: Path, *, device: Device, data_parallel: bool = False) -> None:
        core_count: int = joblib.cpu_count()  # respects the container's CPU quota
        self._is_data_parallel = data_parallel
        self._image_pool = ThreadPoolExecutor(core_count, "encoder")  # Starts threads on first use.
        try:
            self._session = _create_cpu_session(graph_path, 1 if data_parallel else core_count)
        except Exception as error:
            raise UnavailableError(
                f"onnxruntime cannot load {graph_path}: {error}. Upgrade onnxruntime, or choose another model."
            ) from error
        self.provider, self.batch_size = CPU_PROVIDER, min(BATCH_SIZE_PER_CORE * core_count, MAX_BATCH_SIZE)
        if device == "cpu" or (device == "auto" and not query_driver()):
            return
        try:
            self._session = _create_cuda_session(graph_path, self._session)
        except Exception as error:
            problem = OUT_OF_MEMORY_PROBLEM if _is_out_of_memory(error) else str(error)
            report_cuda_problem(problem, is_required=device == "cuda")
        else:
            self.provider, self.batch_size, self._is_data_parallel = CUDA_PROVIDER, MAX_BATCH_SIZE, False

    def run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Return embeddings (images, dimension) for `pixels` (images, height, width, 3)."""
        if self._is_data_parallel and len(pixels) > 1:
            embeddings = self._image_pool.map(partial(_run_session, self._session), pixels[:, None])
            return np.concatenate(list(embeddings))
        try:
            return _run_session(self._session, pixels)
        except Exception as error:
            if self.provider == CUDA_PROVIDER and _is_out_of_memory(error):
                raise UnavailableError(OUT_OF_MEMORY_PROBLEM) from error
            raise


def open_verified_session(bundle: Bundle, device: Device) -> EncoderSession:
    """Return a session. Raises `UnavailableError` if the graph cannot load or fails the bundle's test vector.

    Checksums verify the files; the test vector verifies the library, driver and processor.
    """
    graph_path = bundle.directory / GRAPH_FILE
    is_small_graph = bundle.manifest.encoder.preprocessing.view == "retina"
    session = EncoderSession(graph_path, device=device, data_parallel=is_small_graph)
    if TEST_VECTOR_FILE in bundle.manifest.checksums:
        with np.load(bundle.directory / TEST_VECTOR_FILE, allow_pickle=False) as test_vector:
            output_error = compute_relative_error(
                session.run(test_vector["pixels"]), test_vector["embeddings"]
            )
        if not output_error <= FLOAT32_TOLERANCE:
            raise UnavailableError(
                f"{graph_path} fails its test vector on {session.provider}: the relative error is {output_error:.1e}, "
                f"expected at most {FLOAT32_TOLERANCE:.0e}. Install another onnxruntime version, "
                "or export the model again."
            )
    return session


def save_test_vector(path: Path, pixels: NDArray[np.uint8], embeddings: NDArray[np.float32]) -> None:
    """Save an input and its expected output. `pixels` must be synthetic: a bundle holds no patient image."""
    np.savez_compressed(path, allow_pickle=False, pixels=pixels, embeddings=embeddings)


def compute_relative_error(actual: NDArray[np.float32], expected: NDArray[np.float32]) -> float:
    """Return ||actual - expected|| / ||expected||, in the Frobenius norm."""
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def _run_session(session: Any, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    return np.asarray(session.run([OUTPUT_NAME], {INPUT_NAME: pixels})[0])


def _create_cpu_session(graph_path: Path, thread_count: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    # Threads that spin between operators take CPU time from image decoding.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph_path, options, providers=[CPU_PROVIDER])


def _is_out_of_memory(error: Exception) -> bool:
    return any(text in str(error) for text in OUT_OF_MEMORY_TEXTS)


def _create_cuda_session(graph_path: Path, cpu_session: Any) -> Any:
    """Return a session that has run a batch on the GPU and agrees with `cpu_session`."""
    if problem := find_driver_problem("onnxruntime", onnxruntime.cuda_version):
        raise RuntimeError(problem)
    with contextlib.redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()
    # With `enable_fallback`, onnxruntime silently moves to the CPU when the GPU fails.
    providers = [(CUDA_PROVIDER, CUDA_OPTIONS), CPU_PROVIDER]
    session = onnxruntime.InferenceSession(graph_path, providers=providers, enable_fallback=False)
    if CUDA_PROVIDER not in session.get_providers():
        raise RuntimeError("onnxruntime could not load its CUDA libraries. Install the extra `cuda`.")
    input_shape = session.get_inputs()[0].shape[1:]
    # A full batch, so that a GPU with too little memory fails at startup and not under load.
    pixels = np.random.default_rng(0).integers(0, 256, (MAX_BATCH_SIZE, *input_shape), dtype=np.uint8)
    output_error = compute_relative_error(
        _run_session(session, pixels)[-1:], _run_session(cpu_session, pixels[-1:])
    )
    if not output_error <= FLOAT32_TOLERANCE:
        raise RuntimeError(
            f"The error relative to the CPU is {output_error:.1e}, expected at most {FLOAT32_TOLERANCE:.0e}. "
            "Install another onnxruntime version."
        )
    return session
