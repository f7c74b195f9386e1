"""`jitscope run` on a program that exports."""

import pytest

import jitscope


@pytest.mark.on_demand
def test_an_export_is_seen_in_the_program_and_in_a_child(folder):
    folder.write(
        "main.py",
        """
        import multiprocessing

        def work():
            import torch

            torch.export.export(torch.nn.Linear(2, 2), (torch.ones(2),))

        if __name__ == "__main__":
            child = multiprocessing.get_context("spawn").Process(target=work)
            child.start()
            child.join()
            work()
        """,
    )
    status, _, errors = folder.run("main.py")
    reports = [jitscope.load(folder.path / name) for name in folder.reports()]
    assert (status, [len(each.exports) for each in reports]) == (0, [1, 1]), errors
