"""The report on recorded Llama-3 training steps: the command's cost, and the page's size and speed.

python -m tests.benchmarks.report_llama [PICTURE.png]
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.report.browser import chromium

MODELS = {"8B": (4096, 14336, 32, 32), "70B": (8192, 28672, 80, 64)}
SCRIPT = """
import torch
from transformers import LlamaConfig, LlamaForCausalLM

def step(B, S):
    config = LlamaConfig(
        vocab_size=128256, hidden_size={}, intermediate_size={}, num_hidden_layers={},
        num_attention_heads={}, num_key_value_heads=8, use_cache=False,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM._from_config(config, dtype=torch.bfloat16)
        tokens = torch.randint(128256, (B, S))
    optimizer = torch.optim.AdamW(model.parameters())
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
"""
TYPE_A_SIZE = """(size) => {
    const began = performance.now();
    typeInto([["B", size]]);
    document.body.offsetHeight;
    return performance.now() - began;
}"""


def symprof(command, folder):
    arguments = [sys.executable, "-m", "profiler", *command.split()]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    process = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    print(f"{command}: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB")


def browse(file, picture):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu_seconds():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        page.goto(file.as_uri())
        wait, size = page.evaluate("performance.now()") / 1000, file.stat().st_size / 1e6
        print(f"a page of {size:.1f} MB opens in {wait:.2f} s, with {cpu_seconds():.2f} s of CPU")
        if picture:
            page.screenshot(path=picture)
        began = cpu_seconds()
        waits = [page.evaluate(TYPE_A_SIZE, str(size)) / 1000 for size in range(2, 12)]
        each = (cpu_seconds() - began) / len(waits)
        print(f"it follows a typed size in {statistics.median(waits):.3f} s, with {each:.3f} s of CPU")


def main(picture=None):
    with tempfile.TemporaryDirectory() as folder:
        for name, sizes in MODELS.items():
            Path(folder, "train.py").write_text(SCRIPT.format(*sizes))
            symprof(f"record train.py:step --at B=3,S=17 --device cuda -o llama-3-{name}.sym", folder)
        for options in "--set S=8192 --fit 2TB", "--json":
            symprof(f"report llama-3-70B.sym {options}", folder)
        symprof("report llama-3-8B.sym --set S=2048 --fit 141GB -o page.html", folder)
        browse(Path(folder, "page.html"), picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
