"""What can be tested of the PyTorch hook without its wheels. The rest is in frameworks/."""

import sys

from conftest import HERE

PROGRAM = HERE / "python" / "tensor_calls.py"
ILLEGAL_ADDRESS = "700"


def line_of(tag):
    lines = PROGRAM.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith("@" + tag))


def test_operators_are_checked_and_pools_keep_tensors(run):
    outcome = run(sys.executable, PROGRAM, options=["--check", "memory,race,init"])
    assert outcome.stdout.split() == ["0", ILLEGAL_ADDRESS]
    assert [(finding["kind"], finding["stack"][1]["line"]) for finding in outcome.findings] == [
        ("uninitialized", line_of("unwritten")),
        ("race", line_of("unordered")),
        ("use-after-free", line_of("freed")),
    ]
    assert outcome.findings[0]["buffer"]["tensor"] == {"type": "int32", "shape": [3, 4], "index": [1, 2]}
    assert "that is index [1, 2] of an int32 tensor of shape [3, 4]" in outcome.stderr


def test_a_release_that_breaks_the_hook_is_named_once_it_uses_the_card(run, tmp_path):
    (tmp_path / "torch.py").write_text(
        "from types import SimpleNamespace\n"
        "__version__, at_first_use = '9.0', []\n"
        "version, cuda = SimpleNamespace(cuda='13.0'), SimpleNamespace(_lazy_call=at_first_use.append)\n"
    )
    assert not run(sys.executable, "-c", "import torch").findings
    outcome = run(sys.executable, "-c", "import torch; [call() for call in torch.at_first_use]")
    [finding] = outcome.errors
    assert (outcome.status, finding["message"]) == (1, "ptxemu's hook does not work with PyTorch 9.0")
