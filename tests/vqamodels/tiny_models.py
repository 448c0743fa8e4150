"""Random models of a few thousand weights, saved in transformers' own formats."""

import torch
import transformers as tf

from tests.vqamodels.toy import WORDS

LAYERS = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, "is", "it", "not", "the", "?"]
SIZE = {"height": 32, "width": 32}


def tokenizer(**options):
    return tf.BertTokenizer(vocab={token: i for i, token in enumerate(TOKENS)}, **options)


def _save(folder, model_class, config, companion, seed=0):
    torch.manual_seed(seed)
    model_class(config).save_pretrained(folder)
    companion.save_pretrained(folder)
    return str(folder)


def bert(folder):
    return _save(folder, tf.BertModel, tf.BertConfig(vocab_size=len(TOKENS), **LAYERS), tokenizer())


def lxmert(folder, feature_dim=3):
    config = tf.LxmertConfig(
        vocab_size=len(TOKENS),
        hidden_size=16,
        num_attention_heads=2,
        intermediate_size=16,
        l_layers=2,
        r_layers=1,
        x_layers=1,
        visual_feat_dim=feature_dim,
    )
    return _save(folder, tf.LxmertForPreTraining, config, tokenizer())


def _resnet_config(**options):
    return tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], **options)


def resnet(folder, seed=0):
    processor = tf.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    return _save(folder, tf.ResNetModel, _resnet_config(), processor, seed)


def vit(folder):
    config = tf.ViTConfig(image_size=32, patch_size=8, **LAYERS)
    return _save(folder, tf.ViTModel, config, tf.ViTImageProcessorPil(size=SIZE))


def detr(folder):
    config = tf.DetrConfig(
        backbone_config=_resnet_config(out_features=["stage2"]),
        d_model=32,
        num_queries=6,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
    )
    processor = tf.DetrImageProcessorPil(size={"shortest_edge": 32, "longest_edge": 48})
    return _save(folder, tf.DetrForObjectDetection, config, processor)


def vilt(folder):
    config = tf.ViltConfig(
        vocab_size=len(TOKENS), image_size=32, patch_size=8, id2label={0: "red", 1: "no"}, **LAYERS
    )
    images = tf.ViltImageProcessorPil(size={"shortest_edge": 32}, size_divisor=8)
    return _save(folder, tf.ViltForQuestionAnswering, config, tf.ViltProcessor(images, tokenizer()))


def blip(folder):
    text = {"vocab_size": len(TOKENS), "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3}
    config = tf.BlipConfig(
        text_config=LAYERS | text, vision_config=LAYERS | {"image_size": 32, "patch_size": 8}
    )
    processor = tf.BlipProcessor(tf.BlipImageProcessorPil(size=SIZE), tokenizer())
    return _save(folder, tf.BlipForQuestionAnswering, config, processor)


def llava(folder):
    words = tokenizer(extra_special_tokens={"image_token": "<image>"})
    config = tf.LlavaConfig(
        vision_config=tf.CLIPVisionConfig(image_size=32, patch_size=16, **LAYERS),
        text_config=tf.LlamaConfig(vocab_size=len(words), **LAYERS),
        image_token_index=words.image_token_id,
    )
    processor = tf.LlavaProcessor(
        tf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=SIZE),
        words,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template="<image> {{ messages[0].content[1].text }}",
    )
    return _save(folder, tf.LlavaForConditionalGeneration, config, processor)
