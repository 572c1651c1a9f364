use accelinfo::{FitVerdict, NumberFormat::*};
use serde_json::json;
use testkit::models::{Q4_K, config, gguf_keys};

use super::*;

#[test]
fn a_gguf_cache_is_what_llama_cpp_allocates() {
    let latent = json!({"attention.head_count_kv": 1, "attention.key_length": 576, "attention.key_length_mla": 192});
    let window = json!({"block_count": 6, "attention.sliding_window": 1024});
    let recurrent = json!({"block_count": 4, "ssm.conv_kernel": 4, "ssm.inner_size": 4096, "ssm.state_size": 128, "ssm.group_count": 16});
    let folder = Folder::new();
    for (family, keys, kibibytes) in [
        ("llama", json!({}), 8192 * 128),
        (
            "qwen3",
            json!({"embedding_length": 1024, "attention.key_length": 128, "attention.value_length": 128}),
            8192 * 128,
        ),
        (
            "llama",
            json!({"block_count": 2, "attention.head_count_kv": [8, 2]}),
            8192 * 5,
        ),
        ("gemma3", window.clone(), (8192 + 5 * 1536) * 4),
        ("phi3", window, 8192 * 6 * 4),
        ("deepseek2", latent, 8192 * 36),
        ("qwen35", recurrent, 8192 * 4 + 3 * (96 + 2048)),
        ("glm4moe", json!({"nextn_predict_layers": 1}), 8192 * 124),
    ] {
        let model = folder.gguf("m.gguf", &gguf_keys(family, keys), &[("a", 256, Q4_K)]);
        let fit = folder.ask(&model, FitRequest::new().context(8000)).unwrap();
        assert_eq!(fit.cache_bytes, Some(kibibytes << 10), "{family}");
        assert_eq!(
            notes_of(&fit).contains("-np 1"),
            ["gemma3", "qwen35"].contains(&family)
        );
        let fit = folder.ask(&model, FitRequest::new().sequences(3)).unwrap();
        assert_eq!(fit.cache_bytes, Some(3 * (kibibytes << 10)), "{family}");
    }
}

#[test]
fn a_config_gives_the_sizes_of_the_published_models() {
    let gpt_oss = json!({
        "model_type": "gpt_oss", "torch_dtype": null, "num_hidden_layers": 24, "hidden_size": 2880, "vocab_size": 201088, "num_attention_heads": 64,
        "intermediate_size": 2880, "num_local_experts": 32, "sliding_window": 128, "quantization_config": {"quant_method": "mxfp4"},
    });
    let mixtral = json!({"model_type": "mixtral", "vocab_size": 32000, "num_local_experts": 8, "sliding_window": null});
    let folder = Folder::new();
    for (changes, weights, cache) in [
        (json!({}), 2 * 8_030_261_248, GIB),
        (mixtral, 2 * 46_702_792_704, GIB),
        (
            json!({"model_type": "mistral", "vocab_size": 32000, "sliding_window": 4096}),
            2 * 7_241_732_096,
            GIB / 2,
        ),
        (gpt_oss, 13_761_264_768_u64, 12 * (8192 + 128) * 2048),
    ] {
        let fit = folder.fit(folder.text("config.json", config(changes)));
        assert!(
            fit.weights_bytes.unwrap().abs_diff(weights) < weights / 1000 + 4 * MIB,
            "{fit:?}"
        );
        assert_eq!((fit.cache_bytes, fit.weights_computed), (Some(cache), true));
    }
}

#[test]
fn quantisation_shrinks_only_the_layers_matrices() {
    let (matrices, others) = (32 * 218_103_808, 2 * 1_050_939_392);
    let folder = Folder::new();
    let weights = |scheme: Value, dtype| {
        let model = folder.text(
            "config.json",
            config(json!({"quantization_config": scheme})),
        );
        folder
            .ask(model, FitRequest::new().dtype(dtype))
            .map(|fit| fit.weights_bytes)
    };
    let awq = json!({"quant_method": "awq", "bits": 4, "group_size": 128});
    assert_eq!(weights(Value::Null, Some(Fp8)), Ok(Some(matrices + others)));
    assert_eq!(
        weights(Value::Null, Some(F32)),
        Ok(Some(4 * matrices + 2 * others))
    );
    assert_eq!(
        weights(
            json!({"quant_method": "fp8", "ignored_layers": ["lm_head"]}),
            None
        ),
        Ok(Some(matrices + others))
    );
    assert_eq!(
        weights(awq.clone(), Some(F16)),
        Ok(Some(matrices / 256 * 133 + others))
    );
    assert_eq!(weights(Value::Null, Some(Int4)), weights(awq.clone(), None));
    assert_has(weights(awq, Some(Fp8)).unwrap_err(), "already quantised");
    for unknown in [
        json!({"quant_method": "fp8", "ignored_layers": ["self_attn"]}),
        json!({"quant_method": "new"}),
    ] {
        assert_eq!(weights(unknown, None), Ok(None));
    }
}

#[test]
fn safetensors_count_as_they_are_loaded() {
    let folder = Folder::new();
    let model = folder.safetensors(
        "model.safetensors",
        &[
            ("model.embed_tokens.weight", "F32", &[100, 8]),
            ("lm_head.weight", "F32", &[100, 8]),
            ("model.layers.0.mlp.weight", "F32", &[8, 8]),
            ("model.layers.0.attn.bias", "F32", &[1, 1, 64, 64]),
            ("model.layers.32.mlp.weight", "F32", &[16, 8]),
        ],
    );
    let weights = |changes, dtype| {
        folder.text("config.json", config(changes));
        folder
            .ask(&model, FitRequest::new().dtype(dtype))
            .unwrap()
            .weights_bytes
            .unwrap()
    };
    assert_eq!(weights(json!({"torch_dtype": null}), None), 4 * 1792);
    assert_eq!(weights(json!({}), None), 2 * 1792);
    assert_eq!(weights(json!({}), Some(Fp8)), 2 * 1600 + 192);
    assert_eq!(
        weights(
            json!({"tie_word_embeddings": true, "num_nextn_predict_layers": 1}),
            None
        ),
        2 * 864
    );

    folder.safetensors(
        "model.safetensors",
        &[
            ("l.0.weight", "F8_E4M3", &[64, 64]),
            ("l.0.scale", "F32", &[64]),
        ],
    );
    assert_eq!(weights(json!({}), None), 4096 + 256);
    assert_eq!(folder.fit(&model).dtype, "fp8");
    let asked = folder.ask(&model, FitRequest::new().dtype(Bf16)).unwrap();
    assert_has(notes_of(&asked), "counted as they are stored");
    folder.safetensors(
        "model.safetensors",
        &[
            ("l.0.weight", "U8", &[64, 32]),
            ("l.0.scale", "F8_E4M3", &[64, 4]),
        ],
    );
    assert_eq!(folder.fit(&model).dtype, "fp4");
}

#[test]
fn either_part_of_a_larger_model_can_untie_its_embeddings() {
    let vision =
        json!({"num_hidden_layers": 1, "hidden_size": 8, "intermediate_size": 8, "patch_size": 1});
    let folder = Folder::new();
    let weights = |outer: bool, inner: bool| {
        let text = config(json!({"tie_word_embeddings": inner}));
        let whole = json!({"model_type": "mistral3", "tie_word_embeddings": outer, "text_config": text, "vision_config": vision});
        folder
            .fit(folder.text("config.json", whole))
            .weights_bytes
            .unwrap()
    };
    let untied = weights(true, true) + 2 * 128_256 * 4096;
    assert_eq!([weights(true, false), weights(false, true)], [untied; 2]);
}

#[test]
fn what_is_not_known_is_not_guessed() {
    let folder = Folder::new();
    let fit = folder.fit(folder.gguf(
        "m.gguf",
        &gguf_keys("novel", json!({})),
        &[("a", 256, Q4_K)],
    ));
    assert_eq!(
        (fit.weights_bytes, fit.cache_bytes, fit.verdict),
        (Some(144), None, FitVerdict::Unknown)
    );
    assert_eq!(
        (fit.devices.len(), &fit.command, fit.fits_when_idle),
        (0, &None, None)
    );
    assert_has(
        notes_of(&fit),
        "the cache is unknown, as this release does not know the family \"novel\"",
    );

    for (changes, has_cache, cause) in [
        (json!({"model_type": "novel"}), false, "\"novel\""),
        (
            json!({"num_hidden_layers": null}),
            false,
            "does not give num_hidden_layers",
        ),
        (
            json!({"layer_types": vec!["sparse"; 32]}),
            false,
            "\"sparse\"",
        ),
        (
            json!({"audio_config": {}}),
            true,
            "parts beside its language model",
        ),
    ] {
        let fit = folder.fit(folder.text("config.json", config(changes)));
        assert_eq!(
            (fit.weights_bytes, fit.cache_bytes.is_some(), fit.verdict),
            (None, has_cache, FitVerdict::Unknown)
        );
        assert_has(notes_of(&fit), cause);
    }
}

#[test]
fn the_context_is_8192_or_the_models_own() {
    let folder = Folder::new();
    assert_eq!(
        folder
            .fit(folder.text("config.json", config(json!({}))))
            .context,
        8192
    );
    let model = folder.text(
        "config.json",
        config(json!({"max_position_embeddings": 2048})),
    );
    assert_eq!(folder.fit(&model).context, 2048);
    let longer = folder.ask(&model, FitRequest::new().context(4096)).unwrap();
    assert_has(notes_of(&longer), "own context is only 2048");
    for request in [
        FitRequest::new().context(0),
        FitRequest::new().context(u64::MAX),
        FitRequest::new().sequences(0),
    ] {
        assert_has(
            folder.ask(&model, request).unwrap_err(),
            "must be from 1 to",
        );
    }
    let huge = FitRequest::new().context(100_000_000).sequences(100_000);
    assert_has(folder.ask(&model, huge).unwrap_err(), "1 EiB");
}
