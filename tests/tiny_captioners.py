"""A tiny captioner with random weights for each family that reads a photo with a prompt."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from tests.tiny_models import SQUARE

LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
LAYERS |= {"intermediate_size": 24, "initializer_range": 0.2}
VISION = LAYERS | {"image_size": 32, "patch_size": 8}
CROPPED = {"size": {"shortest_edge": 32}, "crop_size": 32}
TILINGS = {"image_grid_pinpoints": [[32, 64], [64, 32], [64, 64]]}
IDS = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}


def byte_tokenizer(adds_bos=False, unnamed=(), **named):
    specials = {f"{role}_token": f"<{role}>" for role in ("pad", "eos", "bos", "unk")}
    pieces = [*specials.values(), *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, merges=[]))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    if adds_bos:
        core.post_processor = processors.TemplateProcessing("<bos> $A", None, [("<bos>", 2)])
    words = hf.PreTrainedTokenizerFast(
        tokenizer_object=core, extra_special_tokens=named, **specials
    )
    words.add_tokens(list(unnamed), special_tokens=True)
    return words


def text(words, **more):
    return LAYERS | IDS | {"vocab_size": len(words), "num_key_value_heads": 1} | more


def chat(image, start=""):
    part = "{{ part.text if part.type == 'text' else '" + image + "' }}"
    parts = "{% for part in messages[0].content %}" + part + "{% endfor %}"
    return {"chat_template": f"{start}User:{parts}Model:"}


def qwen(name, vision, patch_size=14, **rope):
    marks = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
    marks |= {"vision_start": "<|vision_start|>", "vision_end": "<|vision_end|>"}
    words = byte_tokenizer(unnamed=marks.values())
    rope |= {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
    config = getattr(hf, f"{name}Config")(
        text_config=text(words, head_dim=16, rope_parameters=rope),
        vision_config={"depth": 2, "hidden_size": 32, "num_heads": 2} | vision,
        **{f"{role}_token_id": words.convert_tokens_to_ids(mark) for role, mark in marks.items()},
    )
    videos = hf.Qwen3VLVideoProcessor() if name == "Qwen3VL" else hf.Qwen2VLVideoProcessor()
    template = chat("<|vision_start|><|image_pad|><|vision_end|>")
    images = hf.Qwen2VLImageProcessor(patch_size=patch_size)
    return config, getattr(hf, f"{name}Processor")(images, words, videos, **template)


def qwen2_vl():
    return qwen("Qwen2VL", {"embed_dim": 32})


def qwen2_5_vl():
    vision = {"out_hidden_size": 32, "intermediate_size": 24, "fullatt_block_indexes": [1]}
    return qwen("Qwen2_5_VL", vision)


def qwen3_vl():
    vision = {"out_hidden_size": 32, "intermediate_size": 24, "num_position_embeddings": 16}
    return qwen(
        "Qwen3VL", vision | {"deepstack_visual_indexes": [0, 1]}, 16, mrope_interleaved=True
    )


def llava(name="Llava", images=hf.CLIPImageProcessor, **tilings):
    words = byte_tokenizer(adds_bos=True, image_token="<image>")
    config = getattr(hf, f"{name}Config")(
        vision_config=hf.CLIPVisionConfig(**VISION),
        text_config=hf.LlamaConfig(**text(words)),
        image_token_index=words.image_token_id,
        **tilings,
    )
    options = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return config, getattr(hf, f"{name}Processor")(
        images(**CROPPED, **tilings), words, patch_size=8, **options, **chat("<image>")
    )


def llava_next():
    return llava("LlavaNext", hf.LlavaNextImageProcessor, **TILINGS)


def llava_onevision():
    words = byte_tokenizer(image_token="<image>", video_token="<video>")
    config = hf.LlavaOnevisionConfig(
        vision_config=hf.SiglipVisionConfig(**VISION),
        text_config=hf.Qwen2Config(**text(words)),
        image_token_index=words.image_token_id,
        video_token_index=words.video_token_id,
        **TILINGS,
    )
    images, videos = hf.LlavaOnevisionImageProcessor, hf.LlavaOnevisionVideoProcessor
    return config, hf.LlavaOnevisionProcessor(
        images(**SQUARE, **TILINGS), words, videos(), 16, "full", **chat("<image>")
    )


def paligemma():
    words = byte_tokenizer(image_token="<image>")
    processor = hf.PaliGemmaProcessor(hf.SiglipImageProcessor(**SQUARE, image_seq_length=16), words)
    config = hf.PaliGemmaConfig(
        vision_config=hf.SiglipVisionConfig(**VISION),
        text_config=hf.GemmaConfig(**text(words, head_dim=16)),
        image_token_index=words.image_token_id,
        vocab_size=len(words),
        projection_dim=32,
        hidden_size=32,
    )
    return config, processor


def gemma3():
    """Its window is shorter than a prompt, so that it slides."""
    marks = {"image": "<image_soft_token>", "boi": "<start_of_image>", "eoi": "<end_of_image>"}
    words = byte_tokenizer(True, **{f"{role}_token": mark for role, mark in marks.items()})
    layers = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
    config = hf.Gemma3Config(
        vision_config=VISION,
        text_config=text(words, head_dim=16, **layers),
        mm_tokens_per_image=16,
        **{f"{role}_token_index": words.convert_tokens_to_ids(m) for role, m in marks.items()},
    )
    template = chat(marks["boi"], start="{{ bos_token }}")
    images = hf.Gemma3ImageProcessor(**SQUARE)
    return config, hf.Gemma3Processor(images, words, image_seq_length=16, **template)


def internvl():
    marks = {"start": "<img>", "end": "</img>", "context": "<IMG_CONTEXT>"}
    named = {f"{role}_image_token": mark for role, mark in marks.items()}
    words = byte_tokenizer(video_token="<video>", **named)
    config = hf.InternVLConfig(
        vision_config=LAYERS | {"image_size": [32, 32], "patch_size": [8, 8]},
        text_config=hf.Qwen2Config(**text(words)),
        image_token_id=words.context_image_token_id,
        image_seq_length=4,
    )
    images, videos = hf.GotOcr2ImageProcessor(**SQUARE), hf.InternVLVideoProcessor()
    return config, hf.InternVLProcessor(images, words, videos, 4, **chat(marks["context"]))


def smolvlm(name="SmolVLM", has_bos=False):
    marks = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
    words = byte_tokenizer(has_bos, marks)
    config = getattr(hf, f"{name}Config")(
        vision_config=VISION,
        text_config=text(words, model_type="llama"),
        image_token_id=words.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )
    sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
    images = getattr(hf, f"{name}ImageProcessor")(do_image_splitting=False, **sizes)
    videos = [] if has_bos else [hf.SmolVLMVideoProcessor()]
    template = chat("<image>", start="{{ bos_token }}" * has_bos)
    processor = getattr(hf, f"{name}Processor")
    return config, processor(images, words, *videos, image_seq_len=4, **template)


def idefics3():
    return smolvlm("Idefics3", has_bos=True)


def blip2(**writer):
    words = byte_tokenizer(adds_bos=True)
    processor = hf.Blip2Processor(hf.BlipImageProcessor(**SQUARE), words, num_query_tokens=4)
    opt = {"model_type": "opt", "ffn_dim": 24, "word_embed_proj_dim": 32, "init_std": 0.2} | LAYERS
    config = hf.Blip2Config(
        vision_config=VISION,
        qformer_config=LAYERS | {"vocab_size": 10},
        text_config=(writer or opt) | IDS | {"vocab_size": len(words)},
        num_query_tokens=4,
        image_token_index=words.convert_tokens_to_ids("<image>"),
        initializer_range=0.2,
    )
    return config, processor


def blip2_t5():
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 24, "num_layers": 1, "num_heads": 2}
    return blip2(model_type="t5", decoder_start_token_id=0, **sizes)


def git():
    words = byte_tokenizer(adds_bos=True)
    config = hf.GitConfig(vision_config=VISION, **LAYERS, **IDS, vocab_size=len(words))
    return config, hf.GitProcessor(hf.CLIPImageProcessor(**CROPPED), words)


def florence2():
    words = byte_tokenizer(adds_bos=True, image_token="<image>")
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
    bart = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
    bart |= {"model_type": "bart", "d_model": 32, "init_std": 0.2, "vocab_size": len(words)}
    stages = {"depths": 1, "embed_dim": 8, "num_heads": 1, "num_groups": 1}
    config = hf.Florence2Config(
        text_config=bart | IDS | {"decoder_start_token_id": 1, "forced_eos_token_id": None},
        vision_config={k: [v] * 4 for k, v in stages.items()} | {"projection_dim": 32},
        image_token_id=words.image_token_id,
    )
    images = hf.CLIPImageProcessor(**SQUARE, do_center_crop=False, image_seq_length=2)
    return config, hf.Florence2Processor(images, words)


def lfm2_vl():
    """It can't be decoded step by step, so it is not among the `FAMILIES`."""
    marks = {"image": "<image>", "image_start": "<|image_start|>", "image_end": "<|image_end|>"}
    words = byte_tokenizer(**{f"{role}_token": mark for role, mark in marks.items()})
    config = hf.Lfm2VlConfig(
        vision_config=LAYERS | {"model_type": "siglip2_vision_model"},
        text_config=text(words, model_type="lfm2", layer_types=["conv", "full_attention"]),
        image_token_id=words.image_token_id,
        projector_hidden_size=16,
    )
    return config, hf.Lfm2VlProcessor(hf.Lfm2VlImageProcessor(), words, **chat("<image>"))


FAMILIES = {
    make.__name__: make
    for make in (
        *(qwen2_vl, qwen2_5_vl, qwen3_vl, llava, llava_next, llava_onevision, paligemma, gemma3),
        *(internvl, smolvlm, idefics3, blip2, blip2_t5, git, florence2),
    )
}


def save(family, folder):
    torch.manual_seed(1)
    config, processor = FAMILIES[family]()
    model = hf.AutoModelForImageTextToText.from_config(config)
    # Some weights start at zero, which would hide the photo from the text.
    for weight in model.parameters():
        if weight.dim() > 1 and not weight.any():
            torch.nn.init.normal_(weight, std=0.5)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
