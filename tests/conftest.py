import functools
import importlib.util
import os

import pytest

os.environ["JITSCOPE_STRICT"] = "1"
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("on_demand") and not os.environ.get("JITSCOPE_SLOW"):
        pytest.skip("set JITSCOPE_SLOW=1")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """The course's test files share one run of its notebooks, so they go to one worker."""
    from xdist.scheduler import LoadScopeScheduling

    class CourseTogether(LoadScopeScheduling):
        def _split_scope(self, nodeid):
            return "course" if nodeid.startswith("tests/course/") else super()._split_scope(nodeid)

    return CourseTogether(config, log) if config.getvalue("dist") == "loadscope" else None


@pytest.fixture
def notebook():
    """A real IPython shell with an empty namespace. GPU tests have no IPython to import."""
    from support.shell import Notebook

    return Notebook()


@pytest.fixture
def needs_triton():
    if importlib.util.find_spec("triton") is None:
        pytest.skip("Triton is not installed")


@pytest.fixture(scope="session")
def generated():
    """The report of one of the GPU programs for sm_90, made once."""
    from support.gpu_programs import step

    @functools.cache
    def report_of(name):
        if name == "gpt2":
            pytest.importorskip("transformers")
        return step(name).explore()

    return report_of


@pytest.fixture(scope="module")
def one_thread():
    """For timings, since the other tests leave a second thread no core."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def cache(tmp_path):
    """An empty folder for torch's caches."""
    from support.caches import cache_folder

    with cache_folder(tmp_path / "cache") as folder:
        yield folder
