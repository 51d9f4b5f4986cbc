"""Tiny Hugging Face models with random weights, one of each family."""

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[BOS]"]
WORDS = ["a", "dog", "on", "the", "grass", "red", "bird", "photo", "of", "blue", "sky", "small"]
LAYERS = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
LAYERS |= {"intermediate_size": 24, "initializer_range": 0.5}
VISION = LAYERS | {"image_size": 32, "patch_size": 8}
SQUARE = {"size": {"height": 32, "width": 32}}


def tokenizer(**extra):
    vocabulary = {token: number for number, token in enumerate(SPECIALS + WORDS)}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    names = ("pad_token", "unk_token", "cls_token", "sep_token", "bos_token")
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, **dict(zip(names, SPECIALS, strict=True)), **extra
    )


def text_config(**more):
    ids = {"pad_token_id": 0, "bos_token_id": 4, "eos_token_id": 3}
    return LAYERS | ids | {"vocab_size": len(SPECIALS + WORDS)} | more


def blip():
    text = text_config(sep_token_id=3, encoder_hidden_size=16)
    model = hf.BlipForConditionalGeneration(hf.BlipConfig(text_config=text, vision_config=VISION))
    return model, hf.BlipProcessor(hf.BlipImageProcessor(**SQUARE), tokenizer())


def vision_encoder_decoder():
    ids = {key: value for key, value in text_config().items() if key not in LAYERS}
    decoder = hf.GPT2Config(n_embd=24, n_layer=2, n_head=2, initializer_range=0.5, **ids)
    config = hf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        hf.ViTConfig(**VISION), decoder, decoder_start_token_id=4, pad_token_id=0, eos_token_id=3
    )
    return hf.VisionEncoderDecoderModel(config), hf.ViTImageProcessor(**SQUARE), tokenizer()


def llava():
    words = tokenizer(extra_special_tokens={"image_token": "<image>"})
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(**VISION),
        text_config=hf.LlamaConfig(**text_config(vocab_size=len(words), num_key_value_heads=1)),
        image_token_index=words.image_token_id,
    )
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        words,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template="<image> {{ messages[0].content[1].text }}",
    )
    return hf.LlavaForConditionalGeneration(config), processor


def clip():
    model = hf.CLIPModel(hf.CLIPConfig(text_config=text_config(), vision_config=VISION))
    return model, hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32), tokenizer()


def siglip():
    model = hf.SiglipModel(hf.SiglipConfig(text_config=text_config(), vision_config=VISION))
    return model, hf.SiglipImageProcessor(**SQUARE), tokenizer()


def t5():
    ids = {"vocab_size": len(SPECIALS + WORDS), "eos_token_id": 3, "decoder_start_token_id": 0}
    config = hf.T5Config(d_model=16, d_kv=8, d_ff=24, num_layers=2, num_heads=2, **ids)
    return hf.T5ForConditionalGeneration(config), tokenizer(model_max_length=12)


def bart():
    ids = {key: value for key, value in text_config().items() if key not in LAYERS}
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 24}
    sides = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
    config = hf.BartConfig(d_model=16, init_std=0.5, decoder_start_token_id=3, **sides, **ids)
    model = hf.BartForConditionalGeneration(config)
    model.generation_config.forced_bos_token_id, model.generation_config.forced_eos_token_id = (
        4,
        None,
    )
    return model, tokenizer()


def bert():
    return hf.BertModel(hf.BertConfig(**text_config())), tokenizer()


def save_all(folder):
    for make in (blip, vision_encoder_decoder, llava, clip, siglip, t5, bart, bert):
        torch.manual_seed(1)
        for part in make():
            part.save_pretrained(folder / make.__name__)
    return folder
