"""What an IDE does with the launch.json of docs/debugging.md, through MI and the Debug Adapter Protocol."""

import json
import os
import pty
import queue
import re

import pytest
from conftest import HANG_S, ROOT
from debugging import SOURCES, Reader, in_threads, with_conda_gdb

pytest_plugins = ["gdb_sessions"]


def line_of(marker):
    return int(in_threads(marker).partition(":")[2])


def debugger_of_the_manual():
    configuration = json.loads(
        (ROOT / "docs/debugging.md").read_text().split("```json")[1].partition("```")[0]
    )
    return os.path.basename(configuration["configurations"][0]["miDebuggerPath"])


def test_machine_interface(start, gdb_environment, threads, tmp_path):
    """The commands are those of VS Code's C/C++ extension, which gives the program a terminal of its own."""
    screen, terminal = pty.openpty()
    words = ["--interpreter=mi", f"--tty={os.ttyname(terminal)}", "-nx"]
    with start(*words, env=gdb_environment, command=debugger_of_the_manual()) as child:
        reader = Reader(child.stdout.fileno())

        def ask(command, pattern=r"\^(done|error).*\n"):
            child.stdin.write(f"{command}\n".encode())
            child.stdin.flush()
            answer = reader.until(pattern)
            assert "^error" not in answer and "Python Exception" not in answer, answer
            return answer

        stopped = r"\*stopped,.*\n"
        ask("-gdb-set mi-async on")
        ask("-enable-pretty-printing")
        ask(f"-environment-cd {tmp_path}")
        ask(f"-file-exec-and-symbols {threads}")
        ask("-exec-arguments idle")
        ask(f"-break-insert -f -t {in_threads('launch-twice')}")
        assert 'func="main"' in ask("-exec-run", stopped)
        assert 'value="105"' in ask("-data-evaluate-expression values[5]")
        stop = ask("-exec-step", stopped)
        assert 'func="twice"' in stop
        device_thread = re.search(r'thread-id="(\d+)"', stop.partition("*stopped")[2])[1]
        assert 'name="values"' in ask(
            f"-stack-list-variables --thread {device_thread} --frame 0 --all-values"
        )
        assert 'func="main"' in ask("-stack-list-frames --thread 1")
        ask(f"-thread-select {device_thread}")
        assert "thread (9,0,0)" in ask('-interpreter-exec console "cuda thread 9"')
        assert 'value="9"' in ask("-var-create x * threadIdx.x")
        assert "block (0,0,0) thread (9,0,0)" in ask("-thread-info")
        ask("-exec-continue", r"\*running.*\n")
        Reader(screen).until("sums 106 206 306")
        assert 'signal-name="SIGINT"' in ask("-exec-interrupt", stopped)
        ask("-gdb-exit", r"\^exit")
        assert child.wait(HANG_S) == 0
    os.close(screen)
    os.close(terminal)


class Editor:
    """The handlers of a client's events."""

    def __init__(self):
        self.events = queue.Queue()
        self.output = ""

    def event(self, event):
        if event.event == "output":
            self.output += event.body["output"]
        self.events.put(event)

    def await_event(self, name):
        while (event := self.events.get(timeout=HANG_S)).event != name:
            continue
        return event.body


def test_debug_adapter_protocol(start, environment, threads):
    messaging = pytest.importorskip("debugpy.common.messaging")
    with start("-nx", "-i", "dap", env=with_conda_gdb(environment), command="ptxemu-gdb") as child:
        editor = Editor()
        client = messaging.JsonMessageChannel(messaging.JsonIOStream(child.stdout, child.stdin), editor)
        client.start()

        def frames(thread):
            return client.request("stackTrace", {"threadId": thread})["stackFrames"]

        def evaluate(expression, frame, context="watch"):
            arguments = {"expression": expression, "frameId": frame["id"], "context": context}
            return client.request("evaluate", arguments)["result"]

        def go(request, thread):
            client.request(request, {"threadId": thread})
            return editor.await_event("stopped")["threadId"]

        client.request("initialize", {"adapterID": "gdb", "linesStartAt1": True})
        editor.await_event("initialized")
        launch = client.send_request("launch", {"program": str(threads), "args": ["echo", "two words"]})
        points = [{"line": line_of("store"), "condition": "worker == 3 && i == 4"}]
        points.append({"line": line_of("launch-twice")})
        client.request(
            "setBreakpoints", {"source": {"path": str(SOURCES / "threads.cu")}, "breakpoints": points}
        )
        client.request("configurationDone")
        launch.wait_for_response()

        thread = editor.await_event("stopped")["threadId"]
        names = {each["id"]: each["name"] for each in client.request("threads")["threads"]}
        assert names[thread] == "block (0,0,0) thread (4,0,0)" and len(names) > 2
        [frame] = frames(thread)
        variables = {}
        for scope in client.request("scopes", {"frameId": frame["id"]})["scopes"][:2]:
            listed = client.request("variables", {"variablesReference": scope["variablesReference"]})
            variables |= {variable["name"]: variable["value"] for variable in listed["variables"]}
        assert (frame["name"], variables["worker"], variables["i"]) == ("fill", "3", "4")
        assert "warp  1" in evaluate("info cuda warps", frame, "repl")

        thread = go("continue", thread)
        assert frames(thread)[0]["line"] == line_of("launch-twice")
        assert evaluate("values[5]", frames(thread)[0]) == "105"
        thread = go("stepIn", thread)
        assert frames(thread)[0]["name"] == "twice"
        client.request("continue", {"threadId": thread})
        assert editor.await_event("exited")["exitCode"] == 0
        while "[two words]" not in editor.output:
            editor.await_event("output")
        client.request("disconnect")
        assert child.wait(HANG_S) == 0
