import itertools

import pytest
from support.logs import job_log

import jitscope


@pytest.fixture
def opened(tmp_path):
    numbers = itertools.count()

    def open_log(content, **options):
        path = tmp_path / str(next(numbers)) / "job.log"
        path.parent.mkdir()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return jitscope.load(path, **options)

    return open_log


@pytest.fixture(scope="session")
def logged(tmp_path_factory):
    path = tmp_path_factory.mktemp("logged") / "job.log"
    path.write_text(job_log())
    return jitscope.load(path)
