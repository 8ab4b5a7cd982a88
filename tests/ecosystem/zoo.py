"""Small models from other projects, with random weights, in buckets and in eager mode.

It runs beside the packages that test_third_party_models.py installs: zoo.py SOURCE NAME
"""

import sys
import warnings

import keras
import numpy as np
import tensorflow as tf

import tf_dynpool as dp

RNG = np.random.default_rng(0)
# The first call is static, and the others share a bucket.
SIDES = ((64, 64), (67, 75), (78, 70))
LENGTHS = (16, 17, 19)
SAMPLES = (400, 530, 601)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def images(sides=SIDES):
    return [normal(2, *side, 3) for side in sides]


def tokens(length):
    return RNG.integers(3, 50, (2, length), np.int32)


def mask(length):
    return np.int32(np.arange(length) < [[length], [length - 5]])


def application(name):
    make = getattr(keras.applications, name)
    return lambda: (make(include_top=False, weights=None, input_shape=(None, None, 3)), images())


def hub(name, inputs, **config):
    def make():
        import keras_hub

        return getattr(keras_hub.models, name)(**config), inputs()

    return make


def hub_text(name, names=("token_ids", "padding_mask"), **config):
    def batch(length):
        return {
            key: mask(length) if "mask" in key or "segment" in key else tokens(length)
            for key in names
        }

    sizes = {"vocabulary_size": 50, "num_layers": 2, "hidden_dim": 16, "intermediate_dim": 32}
    return hub(name, lambda: list(map(batch, LENGTHS)), **sizes | config)


def transformer(name, batch, sizes, model="Model", **config):
    def make():
        # It switches tf.keras to the older Keras, on which its models are built.
        import transformers

        settings = getattr(transformers, f"{name}Config")(**config)
        return getattr(transformers, f"TF{name}{model}")(settings), list(map(batch, sizes))

    return make


def text(length):
    return {"input_ids": tokens(length), "attention_mask": mask(length)}


def text_pair(length):
    return text(length) | {"decoder_input_ids": tokens(length - 8)}


def pixels(side):
    return {"pixel_values": normal(2, 3, *side)}


def waveform(length):
    return {"input_values": normal(2, length)}


def speech(length):
    return {"input_features": normal(2, 8, 20), "decoder_input_ids": tokens(length)}


LAYERS = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
ENCODER = LAYERS | {"vocab_size": 50, "intermediate_size": 32}
PAIRED = {"vocab_size": 50, "d_model": 16, "pad_token_id": 0, "decoder_start_token_id": 1} | {
    f"{side}_{name}": number
    for side in ("encoder", "decoder")
    for name, number in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 32))
}
WAVES = ENCODER | {
    "conv_dim": (8, 8),
    "conv_stride": (5, 2),
    "conv_kernel": (10, 3),
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
SEGMENTS = ("token_ids", "segment_ids", "padding_mask")
BOTH_SIDES = [f"{s}_{n}" for s in ("encoder", "decoder") for n in ("token_ids", "padding_mask")]
GROUPED = {"num_query_heads": 4, "num_key_value_heads": 2}

MODELS = {
    "keras.applications": {
        name: application(name) for name in ("MobileNetV3Small", "ConvNeXtTiny", "VGG16")
    },
    "KerasHub": {
        "ResNet": hub(
            "ResNetBackbone",
            images,
            input_conv_filters=[8],
            input_conv_kernel_sizes=[7],
            stackwise_num_filters=[64, 8],
            stackwise_num_blocks=[1, 1],
            stackwise_num_strides=[1, 2],
            block_type="bottleneck_block",
        ),
        "DenseNet": hub("DenseNetBackbone", images, stackwise_num_repeats=[1, 1], growth_rate=4),
        "BERT": hub_text("BertBackbone", SEGMENTS, num_heads=2),
        "DeBERTa": hub_text("DebertaV3Backbone", num_heads=2, bucket_size=8),
        "FNet": hub_text("FNetBackbone", SEGMENTS[:2]),
        "GPT-2": hub_text("GPT2Backbone", num_heads=2),
        "Llama": hub_text("LlamaBackbone", **GROUPED),
        "Mistral": hub_text("MistralBackbone", **GROUPED, sliding_window=4),
        "Gemma": hub_text("GemmaBackbone", **GROUPED, head_dim=4),
        "T5": hub_text("T5Backbone", BOTH_SIDES, num_heads=2),
        "BART": hub_text("BartBackbone", BOTH_SIDES, num_heads=2),
        "Whisper": hub(
            "WhisperBackbone",
            lambda: [
                {
                    "encoder_features": normal(2, 2 * n, 8),
                    "decoder_token_ids": tokens(n),
                    "decoder_padding_mask": mask(n),
                }
                for n in LENGTHS
            ],
            vocabulary_size=50,
            num_layers=1,
            num_heads=2,
            hidden_dim=16,
            intermediate_dim=32,
            num_mels=8,
        ),
    },
    "Transformers": {
        "Swin": transformer(
            "Swin", pixels, SIDES, embed_dim=8, depths=[2, 2], num_heads=[2, 2], window_size=4
        ),
        "SegFormer": transformer(
            "Segformer",
            pixels,
            SIDES,
            "ForSemanticSegmentation",
            num_encoder_blocks=2,
            depths=[1, 1],
            sr_ratios=[4, 2],
            hidden_sizes=[8, 16],
            num_attention_heads=[1, 2],
            decoder_hidden_size=8,
        ),
        "ConvNeXt V2": transformer(
            "ConvNextV2", pixels, SIDES, num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]
        ),
        "MobileViT": transformer(
            "MobileViT", pixels, SIDES, hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7
        ),
        "BERT": transformer("Bert", text, LENGTHS, **ENCODER),
        "DistilBERT": transformer(
            "DistilBert", text, LENGTHS, vocab_size=50, dim=16, n_layers=2, n_heads=2, hidden_dim=32
        ),
        "GPT-2": transformer("GPT2", text, LENGTHS, "LMHeadModel", vocab_size=50, **LAYERS),
        "Longformer": transformer("Longformer", text, LENGTHS, **ENCODER, attention_window=4),
        "T5": transformer(
            "T5", text_pair, LENGTHS, vocab_size=50, d_model=16, d_kv=8, d_ff=32, num_layers=1
        ),
        "wav2vec2": transformer("Wav2Vec2", waveform, SAMPLES, **WAVES),
        "HuBERT": transformer("Hubert", waveform, SAMPLES, **WAVES),
        "Whisper": transformer(
            "Whisper", speech, LENGTHS, **PAIRED, num_mel_bins=8, max_source_positions=10
        ),
    },
}


def step_of(model):
    """The model's results, and the gradient to its weights as one vector."""

    def step(inputs):
        with tf.GradientTape() as tape:
            outputs = model(inputs, training=False)
            results = [y for y in tf.nest.flatten(outputs) if y is not None and y.dtype.is_floating]
            loss = sum(tf.reduce_mean(tf.sin(y + 1)) for y in results)
        grads = [g for g in tape.gradient(loss, model.trainable_weights) if g is not None]
        return [*results, tf.concat([tf.reshape(g, [-1]) for g in grads], 0)]

    return step


def largest_error(actual, expected):
    assert [y.shape for y in actual] == [y.shape for y in expected]
    return np.max([tf.norm(a - e) / tf.norm(e) for a, e in zip(actual, expected, strict=True)])


def run(make):
    """Tells how the model ran. It raises if that is wrong, or fails where stock compiles."""
    keras.utils.set_random_seed(0)
    model, batches = make()
    step = step_of(model)
    expected = [step(tf.nest.map_structure(tf.constant, batch)) for batch in batches]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            actual = list(map(dp.bucketed(step), batches))
        except tf.errors.OpError:
            if compiles_in_stock(step, batches):
                raise
            return "stock cannot compile it"
    compiled = tf.function(step, jit_compile=True)
    for own, eager, batch in zip(actual, expected, batches, strict=True):
        # XLA's rounding may flip a ReLU or a maximum, with or without us. That shows in a gradient.
        assert largest_error(own, eager) < 1e-4 or largest_error(own, compiled(batch)) < 1e-6
    reasons = [str(w.message) for w in caught if w.category is dp.BoundedShapeWarning]
    return " ".join(reasons) or "bucketed"


def compiles_in_stock(step, batches):
    try:
        return bool(list(map(tf.function(step, jit_compile=True), batches)))
    except tf.errors.OpError:
        return False


if __name__ == "__main__":
    source, name = sys.argv[1:]
    print(run(MODELS[source][name]))
