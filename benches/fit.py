#!/usr/bin/env python3
"""`fit` on a GGUF of Llama 70B's shape, against llama.cpp's own answer: fit.py VOCABULARY.gguf

The tokenizer comes from one of llama.cpp's models/ggml-vocab-*.gguf. It needs gguf, and llama-fit-params on PATH.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from environments import measure
from harness import OURS

WIDTH, INNER = 8192, 28672
SHAPE = {"block_count": 80, "context_length": 131072, "embedding_length": WIDTH, "feed_forward_length": INNER}
SHAPE |= {"attention.head_count": 64, "attention.head_count_kv": 8}
LAYER = {"attn_norm": [WIDTH], "ffn_norm": [WIDTH], "attn_q": [WIDTH, WIDTH], "attn_output": [WIDTH, WIDTH]}
LAYER |= {"attn_k": [1024, WIDTH], "attn_v": [1024, WIDTH]}
LAYER |= {"ffn_gate": [INNER, WIDTH], "ffn_up": [INNER, WIDTH], "ffn_down": [WIDTH, INNER]}


def write(vocabulary: str, path: str) -> None:
    import gguf

    fields = gguf.GGUFReader(vocabulary).fields
    writer = gguf.GGUFWriter(path, "llama")
    for name, field in fields.items():
        if name.startswith("tokenizer."):
            writer.add_key_value(name, field.contents(), *field.types)
    for name, number in SHAPE.items():
        writer.add_uint32(f"llama.{name}", number)
    writer.add_float32("llama.attention.layer_norm_rms_epsilon", 1e-5)
    tensors = {"token_embd": [len(fields["tokenizer.ggml.tokens"].data), WIDTH], "output_norm": [WIDTH]}
    tensors |= {f"blk.{layer}.{name}": shape for layer in range(80) for name, shape in LAYER.items()}
    total = 0
    for name, shape in tensors.items():
        kind, size = ("F32", shape[0] * 4) if len(shape) == 1 else ("Q4_K", shape[0] * shape[1] // 256 * 144)
        writer.add_tensor_info(f"{name}.weight", shape, float, size, raw_dtype=gguf.GGMLQuantizationType[kind])
        total += size
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    header = writer.ggml_pad(Path(path).stat().st_size, 32)
    os.truncate(path, header + total)
    print(f"a header of {header / (1 << 20):.1f} MiB")


def main(vocabulary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/70b.gguf"
        # A child's peak memory starts at its parent's, so another process holds the tokenizer.
        subprocess.run([sys.executable, __file__, vocabulary, model], check=True)
        seconds, mib = measure([str(OURS), "--simulate", "dgx-h100", "fit", model], ACCELINFO_LEASE_DIR=folder)
        theirs, their_mib = measure(["llama-fit-params", "-fitp", "on", "-c", "8192", "-m", model])
    print(f"fit: {seconds * 1000:.0f} ms and {mib:.0f} MiB")
    print(f"{seconds / theirs:.2f}x the time of llama-fit-params, and {mib / their_mib:.2f}x its memory")


if __name__ == "__main__":
    write(sys.argv[1], sys.argv[2]) if len(sys.argv) > 2 else main(sys.argv[1])
