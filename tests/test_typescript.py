import json
import re
import subprocess
from itertools import product
from pathlib import Path

import pytest

from gapbatch import InputError, classify_gap, diagnose_gap
from gapbatch.core.datasets import dataset
from gapbatch.core.vocabulary import STATUS_FIELDS
from gapbatch.views.typescript import javascript_module, typescript_module
from tests.support.browser import require_tool
from tests.support.making import STATE_FIELDS

FOLDER = Path(__file__).parents[1] / "typescript"
FIXTURE = json.loads(dataset("states.json").read_text())
PRESENT = FIXTURE[0]

ANSWER_EACH_STATE = """
import { readFileSync } from "node:fs";
import { InputError, classifyGap, diagnoseGap } from "./gapbatch.mjs";

function attempt(decide, state) {
  try {
    return decide(state);
  } catch (error) {
    if (error instanceof InputError) return { error: error.message, fix: error.fix };
    throw error;
  }
}
const answer = (state) => [attempt(classifyGap, state), attempt(diagnoseGap, state)];
console.log(JSON.stringify(eval(readFileSync(0, "utf8")).map(answer)));
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


def python_answer(state):
    try:
        return [classify_gap(state), diagnose_gap(state)._asdict()]
    except InputError as error:
        return [{"error": str(error), "fix": error.fix}] * 2


@pytest.fixture(scope="module")
def node():
    return require_tool("node", "put Node.js on PATH")


@pytest.fixture(scope="module")
def tsc(node):
    return require_tool("tsc", "run npm install in typescript/", FOLDER / "node_modules" / ".bin")


@pytest.fixture
def node_answers(node, tmp_path):
    """Answers for a list of states, or for JavaScript that builds what JSON cannot hold."""
    (tmp_path / "gapbatch.mjs").write_text(javascript_module())
    (tmp_path / "answer.mjs").write_text(ANSWER_EACH_STATE)

    def answers(states):
        source = states if isinstance(states, str) else json.dumps(states)
        done = run(node, tmp_path / "answer.mjs", input=source)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return answers


def test_generated_file_is_current():
    assert (FOLDER / "gapbatch.ts").read_text() == typescript_module(), (
        "run: python -m gapbatch.views.typescript > typescript/gapbatch.ts"
    )


def test_strict_tsc_compiles_the_module_to_the_javascript_that_the_lab_runs(tsc, tmp_path):
    def tokens(code):
        uncommented = re.sub(r"^\s*(//|/\*\*).*", "", code, flags=re.MULTILINE)
        return re.findall(r"\w+|\S", uncommented)

    done = run(tsc, "--project", FOLDER, "--strict", "--outDir", tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    assert tokens((tmp_path / "gapbatch.js").read_text()) == tokens(javascript_module())


def test_types_refuse_a_misspelt_status_and_a_misspelt_class(tsc, tmp_path):
    (tmp_path / "gapbatch.ts").write_text(typescript_module())
    (tmp_path / "use.ts").write_text(
        'import { classifyGap, type DecisionState } from "./gapbatch.js";\n'
        "declare const state: DecisionState;\n"
        'classifyGap({ ...state, halt_status: "active" }) === "expected_halt";\n'
        'classifyGap({ ...state, halt_status: "paused" });\n'
        'classifyGap(state) === "halted";\n'
    )
    done = run(tsc, "--strict", "--noEmit", "--target", "es2022", "use.ts", cwd=tmp_path)
    assert re.findall(r"(\w+\.ts)\((\d+),", done.stdout) == [("use.ts", "4"), ("use.ts", "5")]


def test_node_agrees_with_python_on_every_valid_state(node_answers):
    values = product(*STATUS_FIELDS.values(), (True, False))
    states = [dict(zip(STATE_FIELDS, row, strict=True), evidence_ids=["x"]) for row in values]
    assert len(states) == 6144
    assert node_answers(states) == [python_answer(state) for state in states]


def test_node_gives_the_fixture_its_literal_answers(node_answers):
    assert [
        (name, diagnosis["decisive_layer"], diagnosis["evidence_ids"])
        for name, diagnosis in node_answers(FIXTURE)
    ] == [
        (state["expected_classification"], state["expected_decisive_layer"], state["evidence_ids"])
        for state in FIXTURE
    ]


def test_node_refuses_invalid_states_in_the_same_words(node_answers):
    fields = (*STATE_FIELDS, "evidence_ids")
    words = ["", "Open", "true", "it's", "'\"\\", "a\tb\n\0", "é\u200b\U000e0001", "📉" * 99]
    others = [None, 0, 1, 1.5, [], [" "], ["a", ""], [7], [["a"]], [None, True], {"a": [False]}]
    states = [PRESENT | {field: value} for field, value in product(fields, words + others)]
    states += [{key: PRESENT[key] for key in fields if key != absent} for absent in fields]
    states += [PRESENT | {"bar_state": True}, {}, None, [PRESENT], "present", 3, 0.5, True]
    answers = node_answers(states)
    assert answers == [python_answer(state) for state in states]
    assert all("error" in answer for answer, _ in answers)


def test_an_error_names_the_field_the_value_and_the_fix(node_answers):
    [[refusal, _]] = node_answers([PRESENT | {"halt_status": "paused"}])
    assert refusal["error"] == (
        "state: field 'halt_status': found 'paused'.\n"
        "Fix: write one of inactive, active, unknown, conflicting."
    )


def test_an_id_is_blank_when_python_says_so(node_answers):
    # JavaScript's own trim answers the opposite for the first three.
    states = [PRESENT | {"evidence_ids": [one]} for one in ("\x1c", "\x85", "\ufeff", "\u3000")]
    answers = node_answers(states)
    assert [name == "present" for name, _ in answers] == [False, False, True, False]
    assert answers == [python_answer(state) for state in states]


def test_values_that_only_javascript_has_are_refused(node_answers):
    answers = node_answers(
        f"const state = {json.dumps(PRESENT)}, loop = []; loop.push(loop);"
        "[undefined, new Array(1), loop].map((evidence_ids) => ({ ...state, evidence_ids }))"
    )
    assert [refusal["error"].splitlines()[0] for refusal, _ in answers] == [
        "state: field 'evidence_ids': it is missing.",
        "state: field 'evidence_ids': found [None].",
        "state: field 'evidence_ids': found [[...]].",
    ]
