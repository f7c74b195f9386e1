import os

import pytest

from course.answers import ANSWERS
from course.edits import EDITS
from course.lessons import PATHS, Lesson, run_together


@pytest.fixture(scope="session")
def course():
    """Every lesson by name, after it was run, solved, edited as it suggests, and answered anew."""
    lessons = {name: Lesson(path) for name, path in PATHS.items()}
    for each in (*EDITS, *ANSWERS):
        if os.environ.get("JITSCOPE_SLOW") or not each.on_demand:
            each.add_to(lessons[each.lesson])
    lessons["logs"].add("warning", "print(job.stderr)")
    run_together(lessons.values())
    return lessons
