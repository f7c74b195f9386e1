"""Whatever a log holds, it opens as a sound report or is refused, within a cap on time and memory.

`JITSCOPE_FUZZ_CASES` sets the number of cases. Each is seeded by its number.
"""

import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.logs import job_log, joined, parts_of, record, records

import jitscope
from jitscope.export.payload import payload
from jitscope.report import file_format

CASES = int(os.environ.get("JITSCOPE_FUZZ_CASES", "60"))
MOST_SECONDS = 3
MOST_BYTES = 1500 * 2**20
KIND = re.compile(r'\{("artifact": \{"name": )?[^:,]*')
READ = re.compile(
    r"graph|guard|output_code|aot_\w+_code|recompile|start|metrics|symbol|prov|cache|error"
)
VALUES = [
    None,
    True,
    -1,
    2**70,
    1e300,
    "",
    "x",
    "0/0",
    [],
    [[]],
    [None],
    {},
    {"name": 1},
    float("nan"),
]
PIECES = [
    *"()[]{}'\"#,:;=.\\ \n\t", "\0", "é", "0", "a", "a.", "a = ", "| ", "+- ", "# ", "L['x']", ", ",
    '  File "', "class A(", "'''", "def call(args):\n", "# File: ", "tensor '", " == ", "Hint:",
    "async_compile.triton('k', '''", 'extern "C" void cpp_a(', "0/0: ", "torch_dynamo_resume_in_",
]  # fmt: skip


def changed_text(text, rng):
    place = rng.choice([found.start() for found in re.finditer(r"\b|$", text[:20_000])])
    kind = rng.random()
    if kind < 0.5:
        return text[:place] + rng.choice(PIECES) * rng.choice([1, 3, 50_000]) + text[place:]
    if kind < 0.7:
        return text[:place] + text[place + rng.choice([1, 5, 50, 10**6]) :]
    lines = text.split("\n")
    lines.insert(rng.randrange(len(lines) + 1), rng.choice(lines))
    return "\n".join(lines if kind < 0.9 else rng.sample(lines, len(lines)))


def changed_value(value, rng):
    if isinstance(value, dict) and value and rng.random() < 0.9:
        key = rng.choice([key for key in value if value[key] is not None] or [*value])
        return {**value, key: changed_value(value[key], rng)}
    if isinstance(value, list) and value and rng.random() < 0.8:
        place = rng.choice([len(value) - 1, rng.randrange(len(value))])
        return [*value[:place], changed_value(value[place], rng), *value[place + 1 :]]
    return (
        changed_text(value, rng)
        if isinstance(value, str) and rng.random() < 0.7
        else rng.choice(VALUES)
    )


def case(parts, rng):
    start = rng.randrange(len(parts))
    chosen = [each for each in parts if '{"str":' in each[:150]] + parts[
        max(0, start - 40) : start + 40
    ]
    for _ in range(rng.randint(1, 12)):
        kinds = {
            KIND.search(each)[0]: n for n, each in rng.sample([*enumerate(chosen)], len(chosen))
        }
        place = rng.choice(
            [n for kind, n in kinds.items() if READ.search(kind)] or [*kinds.values()]
        )
        envelope, text = parts_of(chosen[place])
        if rng.random() < 0.15:
            chosen.insert(
                rng.randrange(len(chosen)),
                chosen.pop(place) if rng.random() < 0.5 else chosen[place],
            )
        elif text and rng.random() < 0.7:
            chosen[place] = record(envelope, changed_text(text, rng), chosen[place])
        elif isinstance(changed := changed_value(envelope, rng), dict):
            chosen[place] = record(changed, text, chosen[place])
    log = joined(chosen)
    return (changed_text(log, rng) if rng.random() < 0.2 else log).encode()


def run_cases(seed_log, numbers):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    all_parts = records(Path(seed_log).read_text())
    parts = [r for n, r in enumerate(all_parts) if "chromium_event" not in r[:150] or n % 20 == 0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.log")
        for number in numbers:
            print(f"case {number}", flush=True)
            path.write_bytes(case(parts, random.Random(number)))
            start = time.process_time()
            try:
                report = jitscope.load(path)
            except jitscope.ReportError:
                continue
            assert str(report)
            assert time.process_time() - start < MOST_SECONDS
            assert file_format.decode(file_format.encode(report)).frames == report.frames
            assert payload(report, quickly=True)


def test_no_log_gets_past_the_caps_or_makes_an_unsound_report(tmp_path):
    (tmp_path / "seed.log").write_text(job_log())
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, __file__, tmp_path / "seed.log", "0", str(CASES)]
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=60 + CASES, check=False
    )
    assert done.returncode == 0, f"{done.stdout.splitlines()[-1:]}\n{done.stderr[-3000:]}"
    assert done.stdout.endswith(f"case {CASES - 1}\n")


if __name__ == "__main__":
    run_cases(sys.argv[1], range(int(sys.argv[2]), int(sys.argv[3])))
