"""What earlier runs say of a leg that has yet to list its tests, or has no times of its own."""

from .project import PYTEST, wait_for


def test_a_leg_that_was_over_at_once_starts_no_second_runner(project):
    script = project.write(
        "runner.sh",
        """
        #!/bin/bash
        echo started >> starts
        exec 1>&"$MUSTER_EVENT_FD"
        sleep 0.1
        echo '{"event": "ready"}'
        while read -r -u "$MUSTER_COMMAND_FD" line; do
          case "$line" in
            *list*) echo '{"event": "test", "id": "a"}'; echo '{"event": "listed"}' ;;
            *) echo '{"event": "result", "id": "a", "outcome": "passed", "seconds": 0}' ;;
          esac
        done
        """,
    )
    script.chmod(0o755)
    project.write("muster.toml", "[suite.a]\nrunner = 'line'\nrun = ['./runner.sh']")

    def run():
        project.write("starts", "")
        ended = project.muster("run", "-j", 4)
        assert ended.code == 0, ended
        return ended.leg["seconds"], len(project.read("starts").split())

    assert run()[1] > 1

    def after_a_quick_one():  # On a busy machine, not every run is.
        (earlier, _), (seconds, starts) = run(), run()
        return max(earlier, seconds) < 1 and starts

    assert wait_for(after_a_quick_one) == 1


def test_a_new_leg_starts_with_what_was_longest_on_other_hardware(project):
    for name, seconds in {"a": 0.1, "b": 0.1, "c": 0.1, "z": 1.5}.items():
        project.write(f"test_{name}.py", f"import time\ndef test_{name}(): time.sleep({seconds})")

    def order(model):
        run = project.muster("run", "--simulate", f"{model}:2", "--on", model, "--", *PYTEST)
        assert run.code == 0, run
        return sorted(run.tests, key=lambda name: run.attempt(name)["began"])

    assert order("h100")[0] != "test_z"
    assert "test_z" in order("a100")[:2]
