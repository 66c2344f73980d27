import json
from xml.etree import ElementTree

import pytest

from fleetcap.roofline.transformers import language_model_facts
from tests.support.predictions import A100, B200, H100

GEMM = ("gemm", "m=8192", "n=8192", "k=8192", "dtype=fp8")


def test_it_prints_a_ranked_table_and_writes_the_plot(sqlite_server, tmp_path):
    for name, gpu in {"a": A100, "b": B200, "h1": H100, "h2": H100}.items():
        sqlite_server.report({"name": name, "gpus": [gpu]})

    done = sqlite_server.cli("predict", *GEMM, "--svg", tmp_path / "plot.svg")

    header, *rows = (line.split() for line in done.stdout.splitlines())
    assert {"INTERVAL", "BOTTLENECK"} < set(header)
    assert [row[:2] for row in rows] == [["b", "gpu:0"], ["h1", "+1"]]
    assert "a: skipped: gpu:0, cpu: it has no fp8" in done.stderr
    assert len(ElementTree.parse(tmp_path / "plot.svg").findall(".//{*}circle")) == 2


def test_a_config_file_gives_what_its_preset_does(sqlite_server, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(language_model_facts()["presets"]["mistral-7b"]), "utf-16")
    workload = {"kind": "llm", "model": "mistral-7b", "output_tokens": 64}
    target = ("--target", "b200,bytes_per_s=4e12,peak_flops_per_s.bf16=1e15", "--json")

    by_keys = sqlite_server.cli("predict", "llm", f"model={config}", "output_tokens=64", *target)
    by_stdin = sqlite_server.cli("predict", "-", *target, stdin=json.dumps(workload).encode())

    [result] = json.loads(by_keys.stdout)["results"]
    assert (result["bytes_per_s"], result["peak_flops_per_s"]) == (4e12, 1e15)
    assert by_stdin.stdout == by_keys.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("gem",), 2, "one of counts"),
        (("gemm", "8192"), 2, "KEY=VALUE"),
        (("nowhere.json",), 1, "cannot read nowhere.json"),
        (("-",), 1, "is not JSON"),
        (
            ("op", "op=add", "inputs=any|f32|dense|row_major|2,any|f32|dense|row_major|3"),
            1,
            "2 and 3",
        ),
    ],
)
def test_bad_input_gets_one_message(sqlite_server, arguments, status, words):
    done = sqlite_server.cli("predict", *arguments)

    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr
