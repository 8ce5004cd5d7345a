"""Process-wide JAX settings. Nothing here runs unless `init` is called."""

import os
import warnings
from pathlib import Path

import jax

from .errors import JaxsimWarning, SceneError

_own_cpu_devices = 0
_LEAST_TO_KEEP = "jax_persistent_cache_min_compile_time_secs"

# Without the second, which not every XLA has on by default, a scatter becomes a serial loop.
_DETERMINISTIC = (
    "--xla_gpu_exclude_nondeterministic_ops=true",
    "--xla_gpu_enable_scatter_determinism_expander=true",
)


def init(
    *,
    precision: str | None = None,
    cpu_devices: int | None = None,
    compile_cache: bool | str | os.PathLike[str] = True,
    deterministic: bool = False,
) -> None:
    """Set JAX up for simulation. Optional; call it before anything else uses JAX.

    Args:
        precision: "32" or "64" bits for scenes built afterwards. None leaves JAX as it is.
        cpu_devices: How many CPU devices batches are spread over. One device keeps about one core
            busy, so None makes one for each core, unless JAX was already given a count.
        compile_cache: A folder that keeps compiled programs between runs. True uses JAX's own if
            one is set, else `jaxsim` in the user's cache folder. False keeps none.
        deterministic: Have a GPU add in a fixed order, so that replay is bit for bit. That is
            slower. A CPU always does. False leaves XLA as it is.
    """
    if precision is not None and str(precision) not in ("32", "64"):
        raise SceneError(f'precision must be "32" or "64", but got {precision!r}.')
    if cpu_devices is not None and (not isinstance(cpu_devices, int) or cpu_devices < 1):
        raise SceneError(f"cpu_devices must be a positive integer, but got {cpu_devices!r}.")
    if not isinstance(deterministic, bool):
        raise SceneError(f"deterministic must be True or False, but got {deterministic!r}.")
    if deterministic:
        _make_deterministic()
    _make_cpu_devices(cpu_devices)
    if precision is not None:
        jax.config.update("jax_enable_x64", str(precision) == "64")
    jax.config.update("jax_enable_compilation_cache", compile_cache is not False)
    if not isinstance(compile_cache, bool):
        jax.config.update("jax_compilation_cache_dir", os.fspath(compile_cache))
    elif compile_cache and not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder()))
    if compile_cache and jax.config.values[_LEAST_TO_KEEP] == 1:  # JAX's default, in seconds
        jax.config.update(_LEAST_TO_KEEP, 0.1)  # a build has several programs that short


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxsim"


def _has_started() -> bool:
    """Whether JAX has its devices, in which case it refuses another count of them."""
    count = jax.config.values["jax_num_cpu_devices"]
    try:
        jax.config.update("jax_num_cpu_devices", max(count, 0) + 1)
    except RuntimeError:
        return True
    jax.config.update("jax_num_cpu_devices", count)
    return False


def _make_deterministic() -> None:
    """XLA reads its flags once, as JAX starts. Of two that disagree, it takes the later."""
    flags = os.environ.get("XLA_FLAGS", "").split()
    missing = [flag for flag in _DETERMINISTIC if flag not in flags]
    if not missing:
        return
    if not _has_started():
        os.environ["XLA_FLAGS"] = " ".join([*flags, *missing])
    elif jax.default_backend() != "cpu":
        raise SceneError(
            "JAX has already started, so deterministic=True would have no effect. Call js.init() "
            "before anything else uses JAX."
        )


def _make_cpu_devices(wanted: int | None) -> None:
    global _own_cpu_devices
    flagged = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if wanted is None and (flagged or jax.config.values["jax_num_cpu_devices"] > 0):
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = wanted or cores or 1
    try:
        jax.config.update("jax_num_cpu_devices", count)
    except RuntimeError:
        running = len(jax.local_devices(backend="cpu"))
        if running != count:
            message = (
                f"JAX has already started with {running} CPU device(s), so batches cannot use "
                f"{count}. Call js.init() before anything else uses JAX."
            )
            if wanted is not None:
                raise SceneError(message) from None
            if jax.default_backend() == "cpu":
                warnings.warn(message, JaxsimWarning, stacklevel=3)
            return
    _own_cpu_devices = count


def own_cpu_devices() -> int:
    """How many CPU devices `init` made. Only those are used without being asked for."""
    return _own_cpu_devices


def host_memory() -> float:
    """In bytes; infinite where the system does not say."""
    try:
        return float(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    except (AttributeError, ValueError, OSError):
        return float("inf")


def device_memory() -> float:
    """In bytes, of the device that JAX computes on."""
    return float((jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", host_memory()))
