"""Training steps of small architectures, each a function of B and S. It needs torch and transformers."""

import torch
import transformers
from torch import nn
from torch.nn import functional as F

VOCABULARY = 160
# A configuration takes each of these that it has a setting of that name for.
_SMALL = {
    **dict.fromkeys(["vocab_size", "src_vocab_size", "tgt_vocab_size", "decoder_vocab_size"], VOCABULARY),
    **dict.fromkeys(["hidden_size", "d_model", "n_embd", "dim", "emb_dim", "embedding_size"], 64),
    **dict.fromkeys(["word_embed_proj_dim", "pooler_hidden_size", "pooler_output_size", "embed_dim"], 64),
    **dict.fromkeys(["intermediate_size", "ffn_dim", "d_ff", "n_inner", "hidden_dim", "ffn_hidden_size"], 96),
    **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim", "dff", "d_inner", "intermediate_size_mlp"], 96),
    **dict.fromkeys(
        ["moe_intermediate_size", "shared_expert_intermediate_size", "shared_intermediate_size"], 48
    ),
    **dict.fromkeys(["num_hidden_layers", "n_layer", "n_layers", "num_layers", "num_decoder_layers"], 2),
    **dict.fromkeys(["encoder_layers", "decoder_layers"], 1),
    **dict.fromkeys(["num_attention_heads", "n_head", "n_heads", "num_heads", "attention_heads"], 4),
    **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 4),
    **dict.fromkeys(["num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"], 4),
    **dict.fromkeys(["max_position_embeddings", "n_positions", "max_target_positions"], 256),
    **dict.fromkeys(["head_dim", "d_kv", "d_head", "v_head_dim", "kv_lora_rank", "q_lora_rank"], 16),
    **dict.fromkeys(["rotary_dim", "qk_rope_head_dim", "qk_nope_head_dim", "patch_size"], 8),
    **dict.fromkeys(["num_key_value_heads", "num_experts_per_tok", "eos_token_id"], 2),
    **dict.fromkeys(["n_group", "topk_group", "first_k_dense_replace", "bos_token_id"], 1),
    **dict.fromkeys(["pad_token_id", "decoder_start_token_id"], 0),
    # Whether a layer runs, and how much audio is masked, would differ between any two runs.
    **dict.fromkeys(["layerdrop", "encoder_layerdrop", "decoder_layerdrop", "mask_time_prob"], 0.0),
    "image_size": 32,
}


def small_model(class_name, **changes):
    kind = getattr(transformers, class_name)
    defaults = kind.config_class().to_dict()
    settings = {name: value for name, value in _SMALL.items() if name in defaults}
    settings = {name: value for name, value in settings.items() if not isinstance(defaults[name], list)}
    config = kind.config_class(**settings | changes)
    return lambda: kind(config)


def tokens(B, S):
    ids = torch.randint(3, VOCABULARY, (B, S))
    return {"input_ids": ids, "labels": ids}


def _images(B, S):
    return {"pixel_values": torch.randn(B, 3, 32, 32), "labels": torch.randint(2, (B,))}


def _waves(B, S):
    return {"input_values": torch.randn(B, 20 * S)}


def _speech(B, S):
    return {"input_features": torch.randn(B, 80, 40), "labels": torch.randint(3, VOCABULARY, (B, S))}


def _training(prepare, inputs):
    """`prepare` gives a function that builds the model. Only that function is part of the step."""

    def make_step():
        build = prepare()

        def step(B, S):
            model = build().train()
            optimizer = torch.optim.AdamW(model.parameters())
            output = model(**inputs(B, S))
            loss = output if isinstance(output, torch.Tensor) else output[0]
            del output
            loss = loss.square().mean() if loss.dim() else loss
            loss.backward()
            optimizer.step()

        return step

    return make_step


def _family(suffix, inputs, names, **changes):
    return {
        name: _training(lambda name=name: small_model(name + suffix, **changes), inputs)
        for name in names.split()
    }


class _Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(VOCABULARY, 24), nn.Linear(32, VOCABULARY)
        self.lstm = nn.LSTM(24, 32, 2, batch_first=True)

    def forward(self, input_ids, labels):
        return F.cross_entropy(self.head(self.lstm(self.embed(input_ids))[0]).flatten(0, 1), labels.flatten())


class _UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.deep, self.middle = self._stage(3, 8), self._stage(8, 16), self._stage(16, 16)
        self.up, self.out = nn.ConvTranspose2d(32, 8, 2, stride=2), self._stage(16, 2)

    @staticmethod
    def _stage(given, made):
        return nn.Sequential(
            nn.Conv2d(given, made, 3, padding=1), nn.BatchNorm2d(made), nn.ReLU(inplace=True)
        )

    def forward(self, x):
        near = self.down(x)
        far = self.deep(F.max_pool2d(near, 2))
        middle = F.interpolate(self.middle(F.max_pool2d(far, 2)), scale_factor=2, mode="bilinear")
        return self.out(torch.cat([near, self.up(torch.cat([far, middle], 1))], 1))


def _generation():
    build = small_model("LlamaForCausalLM")

    def step(B, S):
        model, prompt = build().eval(), tokens(B, S)["input_ids"]
        return model.generate(prompt, max_new_tokens=3, min_new_tokens=3, do_sample=False)

    return step


_WAVES = {"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3), "num_conv_pos_embeddings": 16}
_STAGES = {"hidden_sizes": [16, 32], "depths": [1, 1]}
STEPS = {
    **_family(
        "ForCausalLM", tokens, "Llama Mistral Qwen2 Qwen3 Gemma Gemma2 Gemma3 Phi Phi3 OPT Bloom Falcon"
    ),
    **_family("ForCausalLM", tokens, "GPTJ GPTNeoX GPTBigCode CodeGen Cohere Olmo Olmo2 StableLm Starcoder2"),
    **_family("ForCausalLM", tokens, "Granite Persimmon Nemotron Glm BioGpt XGLM Mpt Helium SmolLM3"),
    **_family("LMHeadModel", tokens, "GPT2 OpenAIGPT CTRL"),
    **_family("ForCausalLM", tokens, "Mixtral Qwen2Moe Qwen3Moe Olmoe GraniteMoe Phimoe GptOss"),
    **_family("ForCausalLM", tokens, "DeepseekV3", num_key_value_heads=4, head_dim=8, qk_head_dim=16),
    **_family("ForMaskedLM", tokens, "Bert Roberta DistilBert Albert Electra Deberta DebertaV2 MPNet FNet"),
    **_family("ForMaskedLM", tokens, "ModernBert RoFormer ConvBert Ernie MegatronBert LayoutLM"),
    **_family("ForConditionalGeneration", tokens, "Bart MBart Pegasus M2M100 Blenderbot PLBart"),
    **_family("ForConditionalGeneration", tokens, "T5 MT5", decoder_start_token_id=0),
    **_family("MTModel", tokens, "Marian"),
    **_family("ForImageClassification", _images, "ViT DeiT Beit Dinov2 IJepa ViTMSN"),
    **_family("ForImageClassification", _images, "ResNet RegNet", **_STAGES, embedding_size=8),
    **_family(
        "ForImageClassification", _images, "ConvNext ConvNextV2", **_STAGES, num_stages=2, patch_size=4
    ),
    **_family("ForImageClassification", _images, "MobileNetV1 MobileNetV2", depth_multiplier=0.25),
    **_family(
        "ForImageClassification",
        _images,
        "Swin Swinv2",
        depths=[2, 2],
        num_heads=[2, 2],
        patch_size=2,
        window_size=4,
    ),
    **_family("Model", _waves, "Wav2Vec2 Hubert WavLM UniSpeech Data2VecAudio", **_WAVES),
    **_family("ForConditionalGeneration", _speech, "Whisper", max_source_positions=20),
    "LSTM": _training(lambda: _Recurrent, tokens),
    "UNet": _training(lambda: _UNet, lambda B, S: {"x": torch.randn(B, 3, 4 * S, 16)}),
    "generate": _generation,
}
"""Each gives the step of that architecture."""
