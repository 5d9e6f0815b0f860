import pytest

from harness.environments.inputs.small_config import small_config


@pytest.mark.parametrize(
    ("heads", "small_heads"), [((32, 8), (8, 2)), ((28, 4), (14, 2)), ((12, 12), (4, 4)), ((8, 1), (8, 1))]
)
def test_the_ratio_between_heads_is_kept(heads, small_heads):
    small = small_config({"num_attention_heads": heads[0], "num_key_value_heads": heads[1], "hidden_size": 4096})
    assert (small["num_attention_heads"], small["num_key_value_heads"]) == small_heads
    assert small["hidden_size"] == 8 * small_heads[0]


def test_only_sizes_change():
    kept = {"vocab_size": 151936, "tie_word_embeddings": True, "n_inner": None, "rope_scaling": {"factor": 8.0}}
    config = {"n_layer": 3, "layer_types": ["a", "b", "c"], "quantization_config": {}, "auto_map": {}, **kept}
    assert small_config(config) == {"n_layer": 2, "layer_types": ["a", "b"], **kept}


def test_an_image_encoder_fits_its_language_model():
    text = {"num_attention_heads": 32, "num_key_value_heads": 8, "hidden_size": 4096}
    small = small_config({"text_config": text, "vision_config": {"depth": 27, "out_hidden_size": 4096}})
    assert small["vision_config"] == {"depth": 2, "out_hidden_size": small["text_config"]["hidden_size"]}
