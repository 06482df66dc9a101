import pytest

from texture_core.features.networks import encoder


@pytest.fixture
def save_network():
    """Writes a tiny ViT with random weights, as a fine-tuned classifier would be saved."""

    def save(folder, seed=0):
        import torch
        from transformers import ViTConfig, ViTForImageClassification

        torch.manual_seed(seed)
        shape = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
        config = ViTConfig(image_size=32, patch_size=8, num_hidden_layers=1, **shape)
        ViTForImageClassification(config).save_pretrained(folder)
        (folder / "preprocessor_config.json").write_text('{"size": {"height": 32, "width": 32}}')
        return folder

    return save


@pytest.fixture
def forget(monkeypatch):
    """Call it to have no network in memory, as in a new process."""
    monkeypatch.setattr(encoder, "LOADED", {})
    return encoder.LOADED.clear
