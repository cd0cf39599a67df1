"""Small real models with random weights, and a way to record them. It needs torch and transformers."""

import torch
import transformers
from torch import nn

from tests.lift.recording import record

VOCABULARY = 128
_TEXT = {"vocab_size": VOCABULARY, "hidden_size": 48, "intermediate_size": 80, "num_attention_heads": 4}
_TEXT |= {"num_hidden_layers": 2, "max_position_embeddings": 256}
_SEQ2SEQ = {"vocab_size": VOCABULARY, "d_model": 48, "encoder_layers": 1, "decoder_layers": 1}
_SEQ2SEQ |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4}


def _tokens(B, S):
    return {"input_ids": torch.randint(3, VOCABULARY, (B, S))}


def _token_pairs(B, S):
    return _tokens(B, S) | {"decoder_input_ids": torch.randint(3, VOCABULARY, (B, S))}


def _images(B, S):
    return {"pixel_values": torch.randn(B, 3, 32, 32)}


def _pretrained_kind(name, inputs, **config):
    def build():
        model_class = getattr(transformers, name)
        model = model_class(model_class.config_class(**config))
        return model, lambda B, S: ((), inputs(B, S))

    return build


def _plain(make, *shapes):
    """A `torch.nn` module, and for each input a function from B and S to its shape."""
    return lambda: (make(), lambda B, S: ([torch.randn(shape(B, S)) for shape in shapes], {}))


def _sequence(B, S):
    return B, S, 24


def _convolutions():
    layers = nn.Conv1d(24, 16, 5, stride=2), nn.GroupNorm(4, 16), nn.SiLU(), nn.MaxPool1d(2), nn.Flatten()
    return nn.Sequential(*layers)


def _waves(B, S):
    return {"input_values": torch.randn(B, 20 * S)}


def _volumes():
    padded = nn.Conv3d(2, 4, 3, padding=1, padding_mode="replicate")
    return nn.Sequential(padded, nn.MaxPool3d(2), nn.AvgPool3d(2), nn.AdaptiveAvgPool3d(2))


MODELS = {
    "wav2vec2": _pretrained_kind(
        "Wav2Vec2Model",
        _waves,
        **_TEXT,
        conv_dim=(8, 8),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        mask_time_prob=0.0,
        layerdrop=0.0,
    ),
    "mixtral": _pretrained_kind("MixtralModel", _tokens, **_TEXT, num_key_value_heads=2, num_local_experts=4),
    "fnet": _pretrained_kind("FNetModel", _tokens, **_TEXT),
    "conv3d": _plain(_volumes, lambda B, S: (B, 2, S, 8, 8)),
    "gru_cell": _plain(lambda: nn.GRUCell(24, 16), lambda B, S: (B * S, 24)),
    "t5": _pretrained_kind(
        "T5Model",
        _token_pairs,
        vocab_size=VOCABULARY,
        d_model=48,
        d_kv=12,
        d_ff=80,
        num_layers=2,
        num_heads=4,
    ),
    "bart": _pretrained_kind("BartModel", _token_pairs, **_SEQ2SEQ, encoder_ffn_dim=80, decoder_ffn_dim=80),
    "vit": _pretrained_kind("ViTModel", _images, **_TEXT, image_size=32, patch_size=8),
    "mobilenet": _pretrained_kind("MobileNetV2Model", _images, image_size=32, depth_multiplier=0.35),
    "convnext": _pretrained_kind("ConvNextModel", _images, num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]),
    "resnet": _pretrained_kind(
        "ResNetModel", _images, embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1]
    ),
    "swin": _pretrained_kind(
        "SwinModel",
        _images,
        image_size=32,
        patch_size=2,
        embed_dim=8,
        depths=[2, 2],
        num_heads=[2, 2],
        window_size=4,
    ),
    "gpt2": _pretrained_kind("GPT2LMHeadModel", _tokens, **_TEXT),
    "llama": _pretrained_kind("LlamaForCausalLM", _tokens, **_TEXT, num_key_value_heads=2),
    "llama_eager": _pretrained_kind(
        "LlamaModel", _tokens, **_TEXT, num_key_value_heads=2, attn_implementation="eager"
    ),
    "bert": _pretrained_kind("BertModel", _tokens, **_TEXT),
    "roberta": _pretrained_kind("RobertaModel", _tokens, **_TEXT),
    "deberta": _pretrained_kind("DebertaV2Model", _tokens, **_TEXT, relative_attention=True),
    "neox": _pretrained_kind("GPTNeoXModel", _tokens, **_TEXT),
    "opt": _pretrained_kind("OPTModel", _tokens, **_TEXT, ffn_dim=80, word_embed_proj_dim=48),
    "bloom": _pretrained_kind("BloomModel", _tokens, **_TEXT),
    "falcon": _pretrained_kind("FalconModel", _tokens, **_TEXT),
    "gptj": _pretrained_kind("GPTJModel", _tokens, **_TEXT, rotary_dim=4),
    "gemma": _pretrained_kind("GemmaModel", _tokens, **_TEXT, num_key_value_heads=1, head_dim=12),
    "transformer": _plain(lambda: nn.Transformer(24, 4, 1, 1, 40, batch_first=True), _sequence, _sequence),
    "lstm": _plain(lambda: nn.LSTM(24, 16, 2, batch_first=True), _sequence),
    "gru": _plain(lambda: nn.GRU(24, 16, batch_first=True), _sequence),
    "conv1d": _plain(_convolutions, lambda B, S: (B, 24, S)),
}


def record_model(name, B, S, path):
    """A name of `MODELS`, or one with `_train` added for a training step with AdamW."""
    torch.manual_seed(0)
    is_training = name.endswith("_train")
    model, make_inputs = MODELS[name.removesuffix("_train")]()
    model.train(is_training)
    args, kwargs = make_inputs(B, S)
    optimizer = torch.optim.AdamW(model.parameters())

    def train():
        optimizer.zero_grad()
        output = model(*args, **kwargs)
        (output if isinstance(output, torch.Tensor) else output[0]).square().mean().backward()
        optimizer.step()

    return record(train if is_training else torch.no_grad()(lambda: model(*args, **kwargs)), path)
