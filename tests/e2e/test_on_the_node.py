"""What a node tells of itself: its status line, its record, its journal, and `package logs`."""

import json
import re
import signal
import threading

from harness import plugin, wait_for
from harness.fleet import ROLLOUT_TIMEOUT
from harness.reboots import reboot_package
from nodelab import layout

RECORD = "/var/lib/nodewright/record.json"
LOGS = ("package", "logs", "tuning", "--nodewright=tune")

NASTY = r"printf 'bad\033[2J\a\x7f\xc2\x9b\xff end\n'"
TAMED = r"bad\x1b[2J\x07\x7f\xc2\x9b\xff end"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def assert_in_order(texts, *parts):
    rest = iter(texts)
    for part in parts:
        assert any(part in text for text in rest), f"no {part!r} at its place in {texts}"


def verdicts(node):
    return [(entry["NODEWRIGHT_VERDICT"], entry["NODEWRIGHT_BOOT_BEFORE"], entry["NODEWRIGHT_BOOT_NOW"])
            for entry in node.journal(NODEWRIGHT_PACKAGE="tuning") if "NODEWRIGHT_VERDICT" in entry]


def wait_for_journal(node, text):
    wait_for(f"the journal to have {text!r}", lambda: text in node.journal_text("--output=cat"))


def wait_for_no_trace_of_logs(node):
    wait_for("the queries and pages to go", lambda: node.api.get("NodeAssignment", node.name),
             lambda seen: "logQueries" not in seen["spec"] and "logPages" not in seen["status"])


class Follower:
    """`package logs --follow`, with its lines so far."""

    def __enter__(self):
        self.process = plugin.start(*LOGS, "--follow")
        self.lines = []
        self.thread = threading.Thread(target=lambda: self.lines.extend(self.process.stdout))
        self.thread.start()
        return self

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGTERM)
        self.thread.join()
        self.process.communicate()

    def wait_for(self, text):
        wait_for(f"{text!r} to be shown", lambda: "".join(self.lines), lambda seen: text in seen,
                 ROLLOUT_TIMEOUT)


def test_the_journal_tells_the_story_of_a_package_and_a_follower_hears_it_all(fleet, node):
    node.configure_agent(RETRY_DELAY="10ms", JOB_BACKOFF_LIMIT=100)
    node.set_flag("hold")
    fleet.run_pod("web", node)
    rollout = fleet.roll_out("tune", reboot_package(fleet, {
        "apply": "echo applying; wait_while hold",
        "config": "if first_run; then echo stumbling; exit 3; fi",
        "post-interrupt": "echo back again"}), nodes=[node])

    node.wait_for_step("apply")
    wait_for("the status line", node.status_line, lambda line: line == "tune: running apply of tuning 1.0.0")
    [running] = wait_for("the stage to be reported", lambda: node.report()["resources"][0].get("running"))
    assert (running["package"], running["stage"], running["attempt"]) == ("tuning", "apply", 1)
    assert "Started: attempt 1 at apply of tuning" in node.sh("nodewright-agent status")

    with Follower() as follower:
        follower.wait_for("[apply 1] applying")
        node.clear_flag("hold")
        rollout.wait_for_status("complete")
        follower.wait_for("Done with tune")
    assert follower.process.returncode == -signal.SIGTERM
    wait_for_no_trace_of_logs(node)

    entries = node.journal(NODEWRIGHT_PACKAGE="tuning")
    story = [entry["MESSAGE"] for entry in entries]
    assert_in_order(story, "Pulling", "with digest sha256:", "is cordoned", "is drained", "Starting apply",
                    "applying", "stumbling", "exited with 3", "attempt 2", "Asking logind to reboot",
                    "The interrupt of tuning is done", "back again", "Done with tune")
    assert [line.rstrip("\n").partition("] ")[2] for line in follower.lines[1:]] == story
    assert verdicts(node)[-1] == ("paid", *node.boot_ids())

    ours = entries + node.journal(SYSLOG_IDENTIFIER="nodewright-agent")
    assert {entry["MESSAGE"] for entry in ours if "MESSAGE_ID" not in entry} == {
        "applying", "stumbling", "back again"}
    explained = node.sh("journalctl --update-catalog; journalctl -x NODEWRIGHT_PACKAGE=tuning")
    assert explained.count("Defined-By: NodeWright") == sum("MESSAGE_ID" in entry for entry in entries)
    assert f"Boot before: {node.boot_ids()[0]}" in explained

    report = node.report()
    assert [timing.get("stage", timing["type"]) for timing in report["timings"]] == [
        "Drain", "apply", "config", "config", "Reboot", "post-interrupt"]
    assert "workEnd" in report["resources"][0]
    wait_for("the status line", node.status_line, lambda line: line == "Idle")


def test_a_failure_can_be_read_with_no_api_server_and_no_agent(fleet, node):
    node.configure_agent(JOB_BACKOFF_LIMIT=0)
    steps = {"apply": f"{NASTY}; exit 3"}
    fleet.roll_out("tune", {"tuning": fleet.package("tuning", steps)},
                   nodes=[node]).wait_for_status("erroring")
    wait_for("the status line", node.status_line,
             lambda line: "exited with 3; waiting for a retry or an edit" in line)

    node.cut_off("api")
    text = node.sh("nodewright-agent status")
    assert_in_order(text.split("\n"), "Service: active", node.status_line(), "tune: failed",
                    "tuning  1.0.0  apply erroring", f"| {TAMED}")

    node.stop_agent()
    text = node.sh("nodewright-agent status")
    assert "Service: inactive" in text and "Status:" not in text and TAMED in text
    assert json.loads(node.sh("nodewright-agent status --json")) == {
        "service": {"state": "inactive"}, "bootID": node.boot_id(), "record": json.loads(node.read(RECORD))}

    refused = node.run("setpriv", "--reuid=65534", "nodewright-agent", "status", check=False)
    assert refused.returncode == 1 and "only root may read" in refused.stderr

    silence = plugin.run(*LOGS, "--timeout=200ms", status=1)
    assert f"{node.name}: no answer from its agent in 200ms" in silence.stderr
    wait_for_no_trace_of_logs(node)


def test_package_logs_pages_masks_and_leaves_the_rollout_alone(fleet, node):
    fleet.api.create({"apiVersion": "v1", "kind": "Secret", "stringData": {"token": "hunter's $2"},
                      "metadata": {"name": "credentials", "namespace": layout.NAMESPACE}})
    env = [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "credentials", "key": "token"}}}]
    steps = {"apply": "seq -f 'line %g' 1200",
             "config": f'echo "token $TOKEN"; {NASTY}; (set -x; : "--key=$TOKEN"; declare -p TOKEN) 2>&1'}
    fleet.roll_out("tune", {"tuning": fleet.package("tuning", steps, env=env)},
                   nodes=[node]).wait_for_status("complete")
    fleet.api.delete("Secret", "credentials", layout.NAMESPACE)
    node.sh("printf '%s\\n' MESSAGE=hearsay NODEWRIGHT_NAME=tune NODEWRIGHT_PACKAGE=tuning | "
            "setpriv --reuid=65534 logger --journald")
    wait_for_journal(node, "Done with tune")
    wait_for_journal(node, "hearsay")
    story = [entry["MESSAGE"] for entry in node.journal(NODEWRIGHT_PACKAGE="tuning", _UID="0")]
    report, record = node.report(), node.read(RECORD)

    readers = [plugin.start(*LOGS) for _ in range(2)]
    first, second = [reader.communicate(timeout=ROLLOUT_TIMEOUT)[0] for reader in readers]
    assert [reader.returncode for reader in readers] == [0, 0] and first == second
    header, *lines = first.removesuffix("\n").split("\n")
    assert header == f"==> Package: tuning, Node: {node.name} <=="
    assert [line.partition("] ")[2] for line in lines] == story
    assert_in_order(lines, "[apply 1] line 1200", "[config 1] token ***", TAMED, "[agent] Done with tune")
    assert_in_order(lines, "+ : '--key=***'", 'declare -x TOKEN="***"')
    assert not CONTROL.search(first) and "hunter" not in first

    def texts(*flags):
        return [line["text"] for line in plugin.data(*LOGS, *flags)]

    assert texts("--tail=700", "--node=node-.*") == story[-700:]
    assert texts("--tail=0") == []
    config = texts("--stage=config", "--tail=1000")
    assert "token ***" in config and "line 1" not in config
    assert "No node has package other" in plugin.run("package", "logs", "other", "--nodewright=tune").stdout

    with plugin.start(*LOGS, "--follow") as headed:
        headed.stdout.close()
        assert (headed.wait(ROLLOUT_TIMEOUT), headed.stderr.read()) == (-signal.SIGPIPE, "")

    wait_for_no_trace_of_logs(node)
    assert (node.report(), node.read(RECORD)) == (report, record)


def test_verdicts_on_a_stage_cut_short_and_a_refused_reboot_name_both_boots(fleet, node):
    node.configure_agent(JOB_BACKOFF_LIMIT=0, RETRY_DELAY="10ms")
    step = "if first_run; then systemctl reboot; else systemctl mask reboot.target; fi"
    fleet.roll_out("tune", reboot_package(fleet, {"apply": step}), nodes=[node]).wait_for_status("erroring")
    wait_for_journal(node, "Giving up")

    first, second = node.boot_ids()
    assert ("cut-short", first, second) in verdicts(node)
    assert verdicts(node)[-1] == ("refused", second, second)
