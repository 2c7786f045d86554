"""Runs `axfold equalize` on real models, and checks the saved logits against the originals'.

The text is Python's own help, without the paragraphs that its topics repeat: those would let
calibration see the held-out part.
"""

import argparse
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import torch
from equalize_runtime import show_runtime
from transformers import AutoModelForCausalLM, AutoTokenizer

from axfold import cli

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
TEXT = "\n\n".join(dict.fromkeys("\n\n".join(topics.values()).split("\n\n")))


@torch.no_grad()
def logit_difference(name: str, folder: Path) -> float:
    """On the last 512 tokens, which are held out."""
    ids = AutoTokenizer.from_pretrained(name)(TEXT[-3000:], return_tensors="pt").input_ids[:, -512:]
    original, saved = (AutoModelForCausalLM.from_pretrained(m)(ids).logits for m in (name, folder))
    return float((original - saved).abs().max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--alpha", nargs="+", default=["0.5", "auto"], help="the first is exported")
    parser.add_argument("--keep", type=Path, help="a folder to keep the models and reports in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        text = Path(scratch, "python-help.txt")
        text.write_text(TEXT, encoding="utf-8")
        for name in options.models:
            for alpha in options.alpha:
                print(f"\n{name}, alpha {alpha}", flush=True)
                folder = Path(options.keep or scratch, f"{Path(name).name}-{alpha}")
                arguments = [name, f"--text={text}", f"--output={folder}", f"--alpha={alpha}"]
                start = time.perf_counter()
                if status := cli.main(["equalize", *arguments, "--overwrite"]):
                    raise SystemExit(status)
                print(f"took {time.perf_counter() - start:.0f} s")
                print(f"largest logit difference: {logit_difference(name, folder):.2g}")
                if alpha == options.alpha[0]:
                    show_runtime(folder, text)


if __name__ == "__main__":
    main()
