"""What holds for every notebook of the course."""

import json
import re

import nbformat
import pytest

from course.answers import ANSWERS
from course.lessons import FOLDER, PATHS
from jitscope.export.payload import MIME_TYPE

each_lesson = pytest.mark.parametrize("name", PATHS)


def cases(answers):
    return [
        pytest.param(
            each, id=f"{each.lesson}-{each.name}", marks=[pytest.mark.on_demand] * each.on_demand
        )
        for each in answers
    ]


@each_lesson
def test_it_runs_with_no_error_and_no_gap(course, name):
    lesson = course[name]
    for cell_id, cell in lesson.cells.items():
        for output in cell.get("outputs", ()):
            assert output.output_type != "error", "\n".join([cell_id, *output.traceback])
            if MIME_TYPE in output.get("data", {}):
                assert not lesson.report(cell_id).gaps


@each_lesson
def test_the_exercise_is_unsolved_until_its_solution_runs(course, name):
    assert course[name].printed("check").startswith("Not yet. ")
    assert course[name].printed("recheck").startswith("✓ Solved. ")


@pytest.mark.parametrize("answer", cases(ANSWERS))
def test_another_answer_gets_its_own_verdict(course, answer):
    said = course[answer.lesson].printed(f"{answer.name}-check")
    assert said.startswith("✓ Solved. " if answer.hint is None else "Not yet. ")
    assert (answer.hint or "") in said


@each_lesson
def test_every_run_tries_a_wrong_answer(name):
    assert any(each.lesson == name and each.hint and not each.on_demand for each in ANSWERS)


@each_lesson
def test_the_saved_file_is_small_and_holds_only_text(name):
    """`python -m course.refresh` puts a notebook back into this state."""
    notebook = nbformat.read(PATHS[name], 4)
    nbformat.validate(notebook)
    assert PATHS[name].stat().st_size < 25_000
    assert "widgets" not in notebook.metadata
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell.outputs):
        assert output.get("name") == "stdout" or list(output.data) == ["text/plain"]


@each_lesson
def test_it_asks_a_question_folds_its_solution_and_leads_on(name):
    cells = {cell.id: cell.source for cell in nbformat.read(PATHS[name], 4).cells}
    assert re.match(r"# \d+\. .*\n\n\*\*.*\?\*\*\n", cells["title"])
    assert cells["solution"].startswith("<details><summary>")
    links = set(re.findall(r"\]\((.*?)\)", "\n".join(cells.values())))
    files = [path.name for path in PATHS.values()]
    following = files[files.index(PATHS[name].name) + 1 :]
    assert set(following[:1]) <= links <= set(files)


def test_the_tour_lists_every_lesson_with_its_question():
    overview = nbformat.read(PATHS["tour"], 4).cells[-1].source
    for path in list(PATHS.values())[1:]:
        question = re.search(r"\*\*(.*)\*\*", nbformat.read(path, 4).cells[0].source)[1]
        assert f"({path.name}) | {question} |" in overview


def test_binder_opens_on_the_tour():
    workspace = json.loads((FOLDER.parent / "binder/workspace.json").read_text())["data"]
    current = workspace["layout-restorer:data"]["main"]["current"]
    assert FOLDER.parent / workspace[current]["data"]["path"] == PATHS["tour"]
