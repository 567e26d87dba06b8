"""Downloads a SmolLM2 model and writes it as GGUF, since conda-forge's llama.cpp comes without a converter."""

import json
import sys
from pathlib import Path

import gguf
import numpy
import safetensors
from huggingface_hub import snapshot_download


def describe_network(writer, config):
    for add, field in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[field])


def describe_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)  # the chat template too
    writer.add_add_bos_token(False)


def widened(tensor):
    """numpy has no bfloat16, which is the upper half of a float32."""
    assert tensor["dtype"] == "BF16", tensor["dtype"]
    upper = numpy.frombuffer(tensor["data"], "<u2")
    return numpy.column_stack([numpy.zeros_like(upper), upper]).view("<f4").reshape(tensor["shape"])


def with_rotary_pairs_adjacent(weights, head_size):
    """transformers rotates row i of a head with row i + half. llama.cpp rotates neighbours."""
    half = head_size // 2
    in_head = [row for pair in range(half) for row in (pair, pair + half)]
    return weights[[head + row for head in range(0, len(weights), head_size) for row in in_head]]


def convert(folder, target):
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, folder)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in sorted(safetensors.deserialize((folder / "model.safetensors").read_bytes())):
        weights = widened(tensor)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = with_rotary_pairs_adjacent(weights, config["hidden_size"] // config["num_attention_heads"])
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim > 1 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(f"{names[name.removesuffix('.weight')]}.weight", gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    repository, target = sys.argv[1], Path(sys.argv[2])
    unfinished = target.with_suffix(".part")
    convert(Path(snapshot_download(repository, allow_patterns=["*.json", "model.safetensors"])), unfinished)
    unfinished.replace(target)
