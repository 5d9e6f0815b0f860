"""Turn a model's config.json into that of its stand-in: the same architecture, with two narrow layers. Pure."""

from typing import Any

_LAYERS = 2
_HEAD_SIZE = 8
# With at least this many heads and key-value heads, tensor parallelism over two ranks still divides them.
_FEWEST_HEADS = 4
_FEWEST_KEY_VALUE_HEADS = 2
_MOST_EXPERTS = 4
_MOST_ACTIVE_EXPERTS = 2

# The names that transformers' architectures have for each size.
_LAYER_KEYS = ("num_hidden_layers", "num_layers", "n_layer", "n_layers", "depth")
_OTHER_LAYER_KEYS = ("num_decoder_layers", "encoder_layers", "decoder_layers", "max_window_layers")
_HEAD_KEYS = ("num_attention_heads", "num_heads", "n_head", "n_heads", "encoder_attention_heads")
_KEY_VALUE_HEAD_KEYS = ("num_key_value_heads", "num_kv_heads")
_WIDTH_KEYS = ("hidden_size", "d_model", "n_embd", "dim", "embed_dim", "word_embed_proj_dim", "out_hidden_size")
_HEAD_SIZE_KEYS = ("head_dim", "d_kv")
_INNER_WIDTH_KEYS = (
    *("intermediate_size", "n_inner", "hidden_dim", "d_ff", "ffn_dim", "encoder_ffn_dim", "decoder_ffn_dim"),
    *("moe_intermediate_size", "shared_expert_intermediate_size"),
)
_EXPERT_KEYS = ("num_experts", "num_local_experts", "n_routed_experts")
# The stand-in has plain weights, and runs none of the repository's own code.
_DROPPED_KEYS = ("quantization_config", "auto_map")


def _first_number(config: dict[str, Any], keys: tuple[str, ...]) -> int | None:
    return next((config[key] for key in keys if isinstance(config.get(key), int) and config[key] > 0), None)


def _head_counts(config: dict[str, Any]) -> tuple[int, int]:
    """Return the new numbers of heads and of key-value heads. Their ratio stays, and so does a single shared head."""
    heads = _first_number(config, _HEAD_KEYS) or _FEWEST_HEADS
    key_value_heads = _first_number(config, _KEY_VALUE_HEAD_KEYS) or heads
    ratio = max(1, heads // key_value_heads)
    new_key_value_heads = min(key_value_heads, max(_FEWEST_KEY_VALUE_HEADS, _FEWEST_HEADS // ratio))
    return ratio * new_key_value_heads, new_key_value_heads


def _new_sizes(config: dict[str, Any], width: int | None) -> dict[str, int]:
    heads, key_value_heads = _head_counts(config)
    own_width = heads * _HEAD_SIZE
    return {
        **dict.fromkeys((*_LAYER_KEYS, *_OTHER_LAYER_KEYS), _LAYERS),
        **dict.fromkeys((*_HEAD_KEYS, "decoder_attention_heads"), heads),
        **dict.fromkeys(_KEY_VALUE_HEAD_KEYS, key_value_heads),
        **dict.fromkeys(_WIDTH_KEYS, own_width),
        **dict.fromkeys(_HEAD_SIZE_KEYS, _HEAD_SIZE),
        **dict.fromkeys(_INNER_WIDTH_KEYS, 2 * own_width),
        **dict.fromkeys(_EXPERT_KEYS, _MOST_EXPERTS),
        "num_experts_per_tok": _MOST_ACTIVE_EXPERTS,
        # An image encoder's output has the width of the language model around it.
        "out_hidden_size": width or own_width,
    }


def _text_width(config: dict[str, Any]) -> int:
    text_config = config.get("text_config")
    heads, _ = _head_counts(text_config if isinstance(text_config, dict) else config)
    return heads * _HEAD_SIZE


def small_config(config: dict[str, Any], *, outer_width: int | None = None) -> dict[str, Any]:
    """Return the stand-in's configuration. The vocabulary, tied weights and every other setting are kept."""
    sizes = _new_sizes(config, outer_width)
    layer_count = _first_number(config, _LAYER_KEYS)
    small: dict[str, Any] = {}
    for key, setting in config.items():
        if key in _DROPPED_KEYS:
            continue
        if key in sizes and isinstance(setting, int):
            small[key] = min(setting, sizes[key])
        elif key.endswith("_config") and isinstance(setting, dict):
            small[key] = small_config(setting, outer_width=_text_width(config))
        elif "layer" in key and isinstance(setting, list) and len(setting) == layer_count:
            small[key] = setting[:_LAYERS]
        else:
            small[key] = setting
    return small
