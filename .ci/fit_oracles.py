"""Holds `accelinfo fit` against llama.cpp's and transformers' own figures: fit_oracles.py BINARY [NAME...]

It needs torch, transformers and gguf, and llama.cpp's programs beside this Python.
"""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from huggingface_hub import snapshot_download

Settings = dict[str, Any]
# A name, the arguments of `fit`, and the bytes of the weights and of the cache. None stands for unknown.
Case = tuple[str, list[Any], int | None, int]

MIB = 1 << 20
LLAMA_CPP = Path(sys.executable).parent
REAL_MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]

EXPERTS = {"expert_count": 16, "expert_used_count": 2, "expert_feed_forward_length": 1024}
SHARED = {"expert_shared_count": 1, "leading_dense_block_count": 1}
WINDOW = {"attention.sliding_window": 1024}
SECTIONS = {"rope.dimension_sections": [24, 20, 20, 0]}
LATENT = EXPERTS | SHARED | {"attention.q_lora_rank": 1536, "attention.kv_lora_rank": 512, "rope.dimension_count": 64}
RECURRENT = {"ssm.conv_kernel": 4, "ssm.inner_size": 4096, "ssm.state_size": 128, "ssm.group_count": 16}
RECURRENT |= {"ssm.time_step_rank": 32}
NO_GROUPS = {"attention.head_count_kv": 32, "attention.layer_norm_epsilon": 1e-5}
# What each architecture needs beyond the keys of `write_gguf`.
GGUF_SHAPES: list[tuple[str, Settings]] = [
    ("llama", {}),
    ("llama", EXPERTS),
    ("granite", {"logit_scale": 8.0}),
    ("granitemoe", EXPERTS | {"logit_scale": 8.0}),
    ("llama4", EXPERTS | {"interleave_moe_layer_step": 2}),
    ("mistral3", WINDOW),
    ("phi3", WINDOW),
    ("qwen2", {}),
    ("qwen2moe", EXPERTS),
    ("qwen2vl", SECTIONS),
    ("qwen3", {"embedding_length": 2048}),
    ("qwen3vl", SECTIONS),
    ("qwen3moe", EXPERTS),
    ("qwen3vlmoe", EXPERTS | SECTIONS),
    ("qwen3next", EXPERTS | RECURRENT),
    ("qwen35", RECURRENT | SECTIONS),
    ("qwen35moe", EXPERTS | RECURRENT | SECTIONS | {"full_attention_interval": 3}),
    ("gemma", {}),
    ("gemma2", {"attention.sliding_window": 4096}),
    ("gemma3", WINDOW),
    (
        "gemma4",
        WINDOW
        | {"attention.sliding_window_pattern": [True, True, False] * 2, "attention.shared_kv_layers": 3}
        | {"attention.head_count_kv": [8, 8, 2] * 2, "attention.key_length": 512, "attention.value_length": 512}
        | {"attention.key_length_swa": 256, "attention.value_length_swa": 256, "embedding_length_per_layer_input": 0},
    ),
    ("gpt-oss", EXPERTS | {"attention.sliding_window": 128}),
    ("deepseek2", LATENT | {"attention.head_count_kv": 32, "attention.key_length": 192}),
    (
        "deepseek2",
        LATENT
        | {"attention.head_count_kv": 1, "attention.key_length": 576, "attention.value_length": 512}
        | {"attention.key_length_mla": 192, "attention.value_length_mla": 128},
    ),
    ("glm4", {}),
    ("glm4moe", EXPERTS | SHARED | {"nextn_predict_layers": 1}),
    ("cohere2", WINDOW | {"logit_scale": 0.25, "attention.layer_norm_epsilon": 1e-5}),
    ("olmo2", WINDOW),
    ("olmoe", EXPERTS | NO_GROUPS),
    ("smollm3", {}),
    ("gptneox", NO_GROUPS | {"use_parallel_residual": True}),
    ("phi2", NO_GROUPS),
    ("gpt2", NO_GROUPS),
]

# Tensors that real files have beside another, and that llama.cpp does not ask for.
UNASKED = {(name, "ssm_conv1d"): ["attn_qkv", "attn_gate"] for name in ["qwen3next", "qwen35", "qwen35moe"]}
UNASKED["phi3", "attn_output"] = ["attn_qkv"]
# Without this it counts Gemma 4's embeddings twice. Only one of the two would go to a GPU.
UNASKED["gemma4", "token_embd"] = ["output"]

# Each is transformers' own default shape, but for these.
CONFIG_SHAPES: list[tuple[str, Settings]] = [
    *[(name, {}) for name in ["llama", "granite", "mistral", "mixtral", "ministral3", "qwen2", "qwen2_moe", "qwen3"]],
    *[(name, {}) for name in ["qwen3_moe", "qwen3_next", "gemma", "gemma2", "gemma3_text", "gpt_oss", "deepseek_v3"]],
    *[(name, {}) for name in ["glm4", "glm4_moe_lite", "cohere2", "olmo2", "olmo3", "olmoe", "smollm3", "gpt_neox"]],
    *[(name, {}) for name in ["phi", "gpt2", "llama4_text", "granitemoe", "phimoe", "glm"]],
    ("ministral", {"head_dim": 128}),
    *[(name, {}) for name in ["qwen2_vl", "qwen2_5_vl"]],
    ("mistral3", {"tie_word_embeddings": False}),
    ("qwen2", {"use_sliding_window": True, "sliding_window": 1024}),
    ("qwen3", {"hidden_size": 1024, "num_attention_heads": 16, "num_key_value_heads": 8, "tie_word_embeddings": True}),
    ("phi3", {"sliding_window": 2047}),
    ("deepseek_v2", {"q_lora_rank": None, "num_experts_per_tok": 6, "first_k_dense_replace": 1}),
    ("glm4_moe", {"head_dim": 128}),
    ("gemma3", {"vision_config": {"image_size": 896, "patch_size": 14, "vision_use_head": False}}),
    ("gemma4_text", {"num_kv_shared_layers": 6, "attention_k_eq_v": True, "num_global_key_value_heads": 2}),
    *[(name, {"vision_config": {"out_hidden_size": 4096}}) for name in ["qwen3_vl", "qwen3_5"]],
    *[(name, {"vision_config": {"out_hidden_size": 2048}}) for name in ["qwen3_vl_moe", "qwen3_5_moe"]],
]
NOT_COMPUTED = ["llama4_text", "gemma4_text", "qwen2_vl", "qwen2_5_vl"]


def write_gguf(path: Path, architecture: str, settings: Settings, tensors: dict[str, list[int]]) -> None:
    """The weights are a hole in the file."""
    keys = {"block_count": 6, "context_length": 131072, "embedding_length": 4096, "feed_forward_length": 8192}
    keys |= {"vocab_size": 32000, "attention.head_count": 32, "attention.head_count_kv": 8}
    keys |= {"attention.key_length": 128, "attention.value_length": 128}
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_tokenizer_model("none")
    for key, value in (keys | {"attention.layer_norm_rms_epsilon": 1e-5} | settings).items():
        add = {int: writer.add_uint32, float: writer.add_float32, bool: writer.add_bool, list: writer.add_array}
        add[type(value)](f"{architecture}.{key}", value)
    total = 0
    for name, shape in tensors.items():
        is_matrix = len(shape) > 1 and shape[0] % 256 == 0 and name.endswith(".weight")
        kind = gguf.GGMLQuantizationType["Q4_K" if is_matrix else "F32"]
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = math.prod(shape) // block * block_bytes
        writer.add_tensor_info(name, shape[::-1], float, size, raw_dtype=kind)
        total += writer.ggml_pad(size, 32)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, writer.ggml_pad(path.stat().st_size, 32) + total)


def llama_cpp(program: str, *arguments: Any) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in [LLAMA_CPP / program, *arguments]]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GGML_NO_BACKTRACE": "1"})


def invent_gguf(path: Path, architecture: str, settings: Settings) -> None:
    """Adds each tensor that llama.cpp misses, in the shape that it asks for, until it loads the file."""
    tensors: dict[str, list[int]] = {}
    shapes: dict[str, list[int]] = {}
    while True:
        write_gguf(path, architecture, settings, tensors)
        done = llama_cpp("llama-simple", "-m", path, "-n", 0)
        if missing := re.search(r"(?:missing tensor|tensor) '(\S+?)'(?: not found|\n)", done.stderr):
            kind = missing[1].split(".")[-2]
            for other in [kind, *UNASKED.get((architecture, kind), [])]:
                name = missing[1].replace(kind, other)
                tensors[name] = shapes.get(re.sub(r"\d+", "", name), [32])
        elif wrong := re.search(r"tensor '(\S+)' has wrong shape; expected ([\d, ]+), got", done.stderr):
            tensors[wrong[1]] = shapes[re.sub(r"\d+", "", wrong[1])] = [int(size) for size in wrong[2].split(",")]
        else:
            assert "error loading model" not in done.stderr, done.stderr
            return


def by_llama_cpp(name: str, path: Path, context: int, sequences: int, cache_type: str) -> Case:
    options = ["-c", context * sequences, "-np", sequences, "-ctk", cache_type, "-ctv", cache_type, "-fa", "on"]
    done = llama_cpp("llama-fit-params", "-fitp", "on", "--no-repack", "-m", path, *options)
    assert done.returncode == 0, done.stderr
    weights, cache = [int(mebibytes) * MIB for mebibytes in done.stdout.split()[1:3]]
    arguments = [path, "--context", context, "--sequences", sequences, "--cache-type", cache_type]
    return f"{name}, {sequences} x {context} in {cache_type}", arguments, weights, cache


def gguf_cases(folder: Path, architecture: str, settings: Settings) -> Iterator[Case]:
    path = folder / "model.gguf"
    invent_gguf(path, architecture, settings)
    yield by_llama_cpp(f"GGUF {architecture}", path, 30000, 1, "f16")
    yield by_llama_cpp(f"GGUF {architecture}", path, 16384, 8, "q8_0")
    if architecture == "qwen3":
        llama_cpp("llama-gguf-split", "--split-max-tensors", 30, "--no-tensor-first-split", path, folder / "part")
        yield by_llama_cpp("GGUF qwen3 in shards", min(folder.glob("part-*")), 8192, 2, "q4_0")


def by_transformers(model: Any, context: int) -> tuple[int, int]:
    with torch.no_grad():
        tokens = torch.zeros(1, context, dtype=torch.long, device=model.device)
        layers = model(input_ids=tokens, use_cache=True).past_key_values.layers
    kept = [getattr(layer, name, None) for layer in layers for name in ["keys", "values"]]
    for name in ["conv_states", "recurrent_states"]:
        kept += [state for layer in layers for state in getattr(layer, name, {}).values()]
    weights = sum(parameter.nbytes for parameter in model.parameters())
    return weights, sum(tensor.nbytes for tensor in kept if tensor is not None)


def config_cases(folder: Path, model_type: str, settings: Settings) -> Iterator[Case]:
    config = transformers.AutoConfig.for_model(model_type, dtype="bfloat16", **settings)
    config.save_pretrained(folder)
    has_vision = hasattr(config, "vision_config")
    kind = transformers.AutoModelForImageTextToText if has_vision else transformers.AutoModelForCausalLM
    with torch.device("meta"):
        model = kind.from_config(config, experts_implementation="batched_mm").eval()
    context = 1000 if model_type == "gpt2" else 9000
    weights, cache = by_transformers(model, context)
    arguments = [folder / "config.json", "--context", context]
    yield f"config {model_type}", arguments, None if model_type in NOT_COMPUTED else weights, cache


def real_cases(folder: Path, name: str, _settings: Settings) -> Iterator[Case]:
    snapshot = Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))
    model = transformers.AutoModelForCausalLM.from_pretrained(snapshot)
    figures = by_transformers(model, 200)
    model.save_pretrained(folder, max_shard_size="100MB")
    for form, source in [("by name", name), ("config", snapshot / "config.json"), ("in shards", folder)]:
        yield f"{name} {form}", [source, "--context", 200], *figures
    yield f"{name} as f16", [name, "--context", 200, "--dtype", "f16"], *by_transformers(model.half(), 200)


def error_of(ours: int | None, theirs: int | None) -> float:
    if ours is None or theirs is None:
        return 0 if ours == theirs else math.inf
    return ours / theirs - 1


def main(binary: str, *only: str) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    plan: list[tuple[Any, str, Settings]] = [(real_cases, name, {}) for name in REAL_MODELS]
    plan += [(config_cases, *shape) for shape in CONFIG_SHAPES] + [(gguf_cases, *shape) for shape in GGUF_SHAPES]
    errors = []
    for cases, name, settings in plan:
        if only and name not in only:
            continue
        with tempfile.TemporaryDirectory() as folder:
            for label, arguments, *expected in cases(Path(folder), name, settings):
                command = [binary, "--simulate", "dgx-h100", "fit", "--json", *map(str, arguments)]
                done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | {"ACCELINFO_LEASE_DIR": folder})
                answer = json.loads(done.stdout)
                sizes = [answer["weights_bytes"], answer["cache_bytes"]]
                if cases is gguf_cases:
                    # llama.cpp prints whole MiB.
                    sizes = [size // MIB * MIB for size in sizes]
                pair = [error_of(ours, theirs) for ours, theirs in zip(sizes, expected)]
                print(f"{label:56} weights {pair[0]:+.2%}  cache {pair[1]:+.2%}", flush=True)
                errors.append(max(map(abs, pair)))
    print(f"{len(errors)} cases, the worst off by {max(errors):.2%}")
    sys.exit(max(errors) > 0.01)


if __name__ == "__main__":
    main(*sys.argv[1:])
