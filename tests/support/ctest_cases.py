"""Shows ctest each test of a unittest file, although one process runs them all.

    ctest_cases.py FILE                  prints the tests' names, such as "Traces.test_empty"
    ctest_cases.py FILE FOLDER NAME...   runs the file, and leaves each outcome in FOLDER/NAME

An outcome starts with "passed", "skipped" or "failed". The exit status is 1 if a test failed, else 77 if all
were skipped.
"""

import ast
import re
import shutil
import sys
import unittest
from pathlib import Path

TEST_CASE = "TestCase"  # stands for any base class from further away


def members_by_class(path):
    """The methods and ancestors of each class that the file defines or imports from a file beside it."""
    classes = {}
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom) and (beside := path.with_name(f"{node.module}.py")).exists():
            theirs = members_by_class(beside)
            classes |= {alias.name: theirs[alias.name] for alias in node.names if alias.name in theirs}
        elif isinstance(node, ast.ClassDef):
            members = {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
            inherited = (classes.get(ast.unparse(base), {TEST_CASE}) for base in node.bases)
            classes[node.name] = members.union(*inherited)
    return classes


def names_in(path):
    """The file is not imported, since that can load PyTorch."""
    return [
        f"{name}.{member}"
        for name, members in members_by_class(path).items()
        for member in sorted(members)
        if TEST_CASE in members and member.startswith("test")
    ]


def outcome_of(test, result):
    failed = [
        *result.failures,
        *result.errors,
        *((t, "unexpected success") for t in result.unexpectedSuccesses),
    ]
    for word, notes in (("failed", failed), ("skipped", result.skipped)):
        for subject, text in notes:
            # The subject is a test, a subtest, or a fixture such as "setUpClass (test_file.Traces)".
            scope = re.sub(r"\w+ \((.*)\)", r"\1", getattr(subject, "test_case", subject).id())
            if f"{test}.".startswith(f"{scope}."):
                return f"{word}: {text}\n"
    return "passed\n"


def run(path, folder, listed):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    sys.path[0] = str(path.parent)
    suite = unittest.defaultTestLoader.loadTestsFromModule(__import__(path.stem))
    tests = [test.id() for of_one_class in suite for test in of_one_class]
    result = unittest.TextTestRunner(verbosity=2).run(suite)
    outcomes = {".".join(test.split(".")[-2:]): outcome_of(test, result) for test in tests}
    for name, outcome in outcomes.items():
        (folder / name).write_text(outcome)
    skipped = {name for name, outcome in outcomes.items() if outcome.startswith("skipped")}
    if unlisted := skipped.difference(listed):
        return f"skipped, and not yet listed for ctest; build again: {', '.join(sorted(unlisted))}"
    if not result.wasSuccessful():
        return 1
    return 77 if len(skipped) == len(outcomes) else 0


if __name__ == "__main__":
    file, *rest = sys.argv[1:]
    if rest:
        sys.exit(run(Path(file), Path(rest[0]), rest[1:]))
    print(*names_in(Path(file)), sep=";", end="")
