"""The CTest and command runners."""

import json
import re
from xml.etree import ElementTree

import pytest

PROPERTIES = """
cmake_minimum_required(VERSION 3.20)
project(properties NONE)
enable_testing()
function(check name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  if(ARGN)
    set_tests_properties(${name} PROPERTIES ${ARGN})
  endif()
endfunction()
check(passes true LABELS quick)
check(fails false)
check(crashes "kill -SEGV $$")
check(must_fail false WILL_FAIL ON)
check(must_fail_but_passes true WILL_FAIL ON)
check(must_fail_but_crashes "kill -SEGV $$" WILL_FAIL ON)
check(says_good "echo good && false" PASS_REGULAR_EXPRESSION "go+d")
check(says_nothing true PASS_REGULAR_EXPRESSION good)
check(says_bad "echo bad >&2" FAIL_REGULAR_EXPRESSION bad)
check(skips_by_code "exit 77" SKIP_RETURN_CODE 77)
check(skips_by_word "echo no GPU && false" SKIP_REGULAR_EXPRESSION "no GPU")
check(disabled false DISABLED ON)
check(slow "sleep 30" TIMEOUT 0.5)
check(variable "test $A = b=c" ENVIRONMENT A=b=c)
check(modified "test $A/$B/$C/$D/x$HOME = a:b/yx/1/p/x" ENVIRONMENT A=a)
set_property(TEST modified APPEND PROPERTY ENVIRONMENT C=1)
set_property(TEST modified PROPERTY ENVIRONMENT_MODIFICATION A=path_list_append:b B=set:x
  B=string_prepend:y C=set:2 C=reset: D=cmake_list_append:p HOME=unset:)
check(modified_wrongly true ENVIRONMENT_MODIFICATION A=nonsense:b)
check(has_no_resources "test x$CTEST_RESOURCE_GROUP_COUNT = x" RESOURCE_GROUPS gpus:1)
check(folder "test -f CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
check(source "test -f ${CMAKE_SOURCE_DIR}/CMakeLists.txt")
check(lacks_file true REQUIRED_FILES absent)
check(second "rm first" DEPENDS first)
check(first "sleep 0.1 && touch first")
check(uses "test -f database" FIXTURES_REQUIRED db)
check(stops "rm database" FIXTURES_CLEANUP db)
check(starts "touch database" FIXTURES_SETUP db)
check(breaks false FIXTURES_SETUP broken)
check(uses_broken true FIXTURES_REQUIRED broken)
foreach(n 1 2 3)
  check(locked${n} "mkdir held && sleep 0.2 && rmdir held" RESOURCE_LOCK port)
endforeach()
add_test(NAME missing COMMAND no-such-program)
"""


def by_ctest(project, folder):
    printed = project.shell(f"ctest -j2 --test-dir {folder}").stdout
    words = {"Passed": "passed", "Skipped": "skipped", "Not Run (Disabled)": "skipped"}
    words.update({"Timeout": "timed_out", "Exception": "crashed"})
    ends = re.findall(r"Test +#\d+: (\S+) \.*[* ]+(Not Run \(Disabled\)|\w+)", printed)
    return {name: words.get(word, "failed") for name, word in ends}


@pytest.mark.parametrize("remote", [False, True])
def test_each_property_acts_as_in_ctest(project, fleet, remote):
    project.write("CMakeLists.txt", PROPERTIES)
    project.shell("git init; echo build >.gitignore; cmake -GNinja -B build")
    if remote:
        fleet.start().add_worker("one", "--slots", 3)
    command = ["ctest", "--test-dir", "build", "--output-junit", project.path / "ctest.xml"]
    run = project.muster("run", "--", *command)
    assert run.outcomes == by_ctest(project, "build") and len(run.outcomes) == 31, run
    assert len(list(ElementTree.parse(project.path / "ctest.xml").iter("testcase"))) == 31
    chosen = project.muster("run", "--", "ctest", "--test-dir", "build", "-L", "quick")
    assert chosen.outcomes == {"passes": "passed"}


def test_a_property_that_is_not_honoured_is_refused_by_name(project):
    tests = 'add_test(a true)\nset_tests_properties(a PROPERTIES TIMEOUT_AFTER_MATCH "1;x")'
    project.write("CTestTestfile.cmake", tests + "\nadd_test(b true)")
    run = project.muster("run", "--", "ctest")
    assert run.code == 1 and run.outcomes == {"a": "not_run", "b": "passed"}, run
    assert "TIMEOUT_AFTER_MATCH" in run.leg["errors"][0]["message"]


def with_resources(project, **tests):
    text = ""
    for name, (groups, script) in tests.items():
        project.write(name, script)
        text += f"add_test({name} sh {name})\n"
        text += f'set_tests_properties({name} PROPERTIES RESOURCE_GROUPS "{groups}")\n'
    project.write("CTestTestfile.cmake", text)


def test_resources_of_a_specification_are_shared_out_as_in_ctest(project):
    ports = [{"id": "p0"}, {"id": "p1"}]
    resources = {"ports": ports, "cards": [{"id": "c", "slots": 4}]}
    project.write(
        "spec.json", json.dumps({"version": {"major": 1, "minor": 0}, "local": [resources]})
    )
    hold = 'own="held-$CTEST_RESOURCE_GROUP_0_PORTS"; mkdir "$own" && sleep 0.2 && rmdir "$own"'
    with_resources(
        project,
        **{f"holds{n}": ("ports:1", hold) for n in range(6)},
        shows=("2,cards:2", "env | grep ^CTEST_RESOURCE | sort >variables"),
        too_much=("cards:5", "true"),
    )
    command = ["ctest", "--resource-spec-file", "spec.json"]
    expected = by_ctest(project, ". --resource-spec-file spec.json"), project.read("variables")
    (project.path / "variables").unlink()
    run = project.muster("run", "-j", 4, "--", *command)
    assert (run.outcomes, project.read("variables")) == expected, run
    assert run.outcomes["too_much"] == "failed" and "_1_CARDS=id:c,slots:2" in expected[1]


@pytest.mark.parametrize(("gpus", "outcome"), [(1, "failed"), (2, "passed")])
def test_a_slots_gpus_are_the_resources_of_that_type(project, gpus, outcome):
    given = "$CTEST_RESOURCE_GROUP_0_GPUS $CTEST_RESOURCE_GROUP_1_GPUS"
    with_resources(project, two=("2,gpus:1", f'test "{given}" = "id:0,slots:1 id:1,slots:1"'))
    options = ["--simulate", "h100:4", "--on", "h100", "--gpus", gpus]
    run = project.muster("run", *options, "--", "ctest")
    assert run.outcomes == {"two": outcome}, run
    assert ("its slot has gpus = 1" in run.out) == (gpus == 1)


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_googletests_own_project_gives_the_outcomes_of_ctest(project, fleet):
    project.shell("cp -r /usr/src/googletest/* .; cmake -GNinja -B b -Dgtest_build_tests=ON")
    assert project.shell("ninja -C b").returncode == 0
    fleet.start().add_worker("one")
    run = project.start("run", "--", "ctest", "--test-dir", "b").wait(3000)
    assert run.outcomes == by_ctest(project, "b") and len(run.outcomes) > 40


def test_commands_are_tests(project):
    expected = {
        "true": "passed",
        "echo a | grep b": "failed",
        "exit 77": "skipped",
        "echo; echo SKIP: no GPU": "skipped",
        "sleep 30": "timed_out",
    }
    project.write(
        "muster.toml",
        f"""
        [suite.a]
        commands = {list(expected)}
        skip_exit_code = 77
        skip_pattern = "^SKIP"
        timeout = "1s"
        """,
    )
    assert project.muster("run").outcomes == expected


def test_a_custom_property_is_ignored_and_a_timeout_of_zero_is_none(project):
    """The list is in the form of CMake 3.30, which is newer than Debian 12's."""
    properties = {
        "custom": ("OWNER", "me"),
        "patient": ("TIMEOUT", 0.0),
        "signal": ("TIMEOUT_SIGNAL_NAME", "SIGINT"),
    }
    tests = [
        {
            "name": test,
            "command": ["sleep", "0.5" if test == "patient" else "0"],
            "properties": [{"name": name, "value": value}],
        }
        for test, (name, value) in properties.items()
    ]
    project.write("list.json", json.dumps({"tests": tests}, indent=2))
    project.write("ctest", "#!/bin/sh\ncat list.json").chmod(0o755)
    run = project.muster("run", "--timeout", "0.4s", "--", "./ctest")
    assert run.outcomes == {"custom": "passed", "patient": "passed", "signal": "not_run"}, run
    assert "OWNER" in run.out


@pytest.mark.parametrize("role, kind", [("SETUP", "setup"), ("CLEANUP", "exit")])
def test_a_fixture_that_fails_is_not_lost_with_a_test_that_was_not_chosen(project, role, kind):
    project.write(
        "CTestTestfile.cmake",
        f"""
        add_test(fixture false)
        set_tests_properties(fixture PROPERTIES FIXTURES_{role} db)
        add_test(uses true)
        set_tests_properties(uses PROPERTIES FIXTURES_REQUIRED db)
        """,
    )
    run = project.muster("run", "--test", "uses", "--", "ctest")
    assert (run.code, run.errors) == (1, [kind]), run
