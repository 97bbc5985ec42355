"""What the kubectl plugin does with no cluster: help, mistakes, completion, and its manual."""

import re
import subprocess

import pytest

from nodelab import cluster, layout

BINARY = layout.BUILD / "kubectl-nodewright"


@pytest.fixture(autouse=True, scope="module")
def built():
    cluster.build()


def run(*args, **options):
    """It finds no kubeconfig, so it reaches no server."""
    return subprocess.run([BINARY, *args], env={}, text=True, **{"capture_output": True, **options})


def verbs():
    listing = run("--help").stdout.partition("Verbs:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (\S+(?: \S+)?)  ", listing, re.M)


@pytest.mark.parametrize("manual", ["docs/cli.md", "packaging/man/kubectl-nodewright.1"])
def test_the_manual_has_every_verb_and_flag_of_the_help(manual):
    text = (layout.CHECKOUT / manual).read_text().replace("\\-", "-")
    usage = run("--help").stdout + "".join(run(*verb.split(), "--help").stdout for verb in verbs())
    flags = set(re.findall(r"^ +(?:-., )?(--[-a-z]+)", usage, re.M))

    assert "package rerun" in verbs() and "--stage" in flags
    assert [word for word in [*verbs(), *flags] if not re.search(f"{word}(?![-a-z])", text)] == []


@pytest.mark.parametrize("words, message", [
    ("nod list", 'unknown verb "nod"; see `kubectl nodewright --help`'),
    ("node lst", 'unknown verb "lst"; see `kubectl nodewright node --help`'),
    ("pause", "NAME is missing; see `kubectl nodewright pause --help`"),
    ("pause tune", "there is no ~/.kube/config"),
])
def test_a_mistake_exits_1_and_says_where_to_look(words, message):
    result = run(*words.split())

    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_output_that_cannot_be_written_exits_1():
    with open("/dev/full", "w") as full:
        assert run("--version", capture_output=False, stdout=full, stderr=subprocess.DEVNULL).returncode == 1


@pytest.mark.parametrize("line, word, replies", [
    ("node ", "", "ignore list reset status unignore"),
    ("node list --output=y", "y", "yaml"),
    ("--context arn:aws:e", "e", "eks"),
])
def test_bash_completes(tmp_path, line, word, replies):
    (tmp_path / "config").write_text("contexts: [{name: 'arn:aws:eks'}, {name: other}]")
    script = """eval "$("$0" completion bash)"
                COMP_LINE="$0 $1" COMP_POINT=$((${#0} + 1 + ${#1})) _kubectl_nodewright "$0" "$2"
                echo "${COMPREPLY[*]}" """

    result = subprocess.run(["bash", "-c", script, BINARY, line, word], capture_output=True, text=True,
                            env={"KUBECONFIG": tmp_path / "config"})
    assert result.stdout == replies + "\n"
