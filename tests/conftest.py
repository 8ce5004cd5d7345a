import gc
import importlib.util
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import jaxsim as js

from .contract_cases import CASES

# The quick suite is nearly all compilation. Each of these two halves it, and `make validate` runs
# every test without them, as users do. Later versions of XLA abort on the flag.
QUICK = not os.environ.get("JAXSIM_VALIDATE")
jax.config.update("jax_disable_most_optimizations", QUICK)
if QUICK and jax.__version_info__ < (0, 11):
    os.environ["XLA_FLAGS"] = (
        os.environ.get("XLA_FLAGS", "") + " --xla_cpu_use_fusion_emitters=false"
    )

js.init(
    cpu_devices=2,
    compile_cache=Path(__file__).parent.parent / ".cache" / "jax",
    deterministic=importlib.util.find_spec("jax_plugins") is not None,  # JAX for a GPU
)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def room_to_compile():
    """Each compiled kernel takes memory maps, and XLA crashes at Linux's limit of 65,530."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 35_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["float32", "float64"])
def precision(request):
    with jax.enable_x64(request.param == "float64"):
        yield request.param


@pytest.fixture
def optimised():
    """For a test that runs for longer than it compiles."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(params=CASES, scope="module")  # so that a case runs on, with its programs compiled
def case(request):
    return CASES[request.param]


@pytest.fixture
def write(tmp_path):
    def write(text, name="robot.xml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(path)

    return write


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """For meshes, in place of the user's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the quick suite quick as solvers join the contract."""
    for item in items:
        given = getattr(getattr(item, "callspec", None), "params", {})
        name = given["folder"].name if "folder" in given else given.get("case")
        thorough = item.get_closest_marker("thorough") or given.get("precision") == "float64"
        later = name not in (None, next(iter(CASES))) and thorough
        second = item.get_closest_marker("float32_first") and given.get("precision") == "float64"
        if later or second or (name in CASES and not CASES[name].quick):
            item.add_marker(pytest.mark.validate)


@pytest.fixture
def record_property(record_property):
    """As plain floats, since a worker that is given one of NumPy's brings the whole run down."""
    return lambda name, value: record_property(name, float(value))


def pytest_terminal_summary(terminalreporter):
    """Print the figures that tests gave to `record_property`."""
    reports = sorted(terminalreporter.stats.get("passed", []), key=lambda report: report.nodeid)
    if not QUICK:
        terminalreporter.section("measured")
        for report in reports:
            for name, value in report.user_properties:
                terminalreporter.line(f"{report.nodeid.split('::')[-1]}: {name} = {value:.3g}")
