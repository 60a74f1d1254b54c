//! Each family, format and engine against transformers, with the tiny models of `tests/chat_models`.

use candle_core::Device;
use proptest::prelude::*;
use secondread_kernels::Cpu;
use serde_json::Value;

use super::*;

fn path(name: &str) -> String {
    format!("{}/tests/chat_models/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn open(name: &str) -> Checkpoint {
    Source::find(&path(name)).unwrap().open().unwrap()
}

fn logits(decoder: &mut Decoder, prompt: &[u32]) -> Vec<f32> {
    let batches = prompt[decoder.rewind(prompt)..].chunks(BATCH);
    pool::run(|| batches.map(|batch| decoder.read(batch, true, true).unwrap()).last().unwrap())
}

#[test]
fn all_families_formats_and_engines_equal_transformers() {
    let expected: Value = serde_json::from_slice(&std::fs::read(path("expected.json")).unwrap()).unwrap();
    for (family, own) in expected["models"].as_object().unwrap() {
        let wanted: Vec<f32> = serde_json::from_value(own["logits"].clone()).unwrap();
        for name in [family.clone(), format!("{family}.gguf")] {
            for (index, engine) in Cpu::all().map(Engine::Kernels).chain([Engine::Candle(Device::Cpu)]).enumerate() {
                let Checkpoint { config, arrays, prompter, .. } = open(&name);
                let prompt = prompter.encode(expected["message"].as_str().unwrap()).unwrap();
                assert_eq!(own["prompt"], serde_json::json!(prompt), "{name}");
                let mut decoder = Decoder::load(&engine, config, &arrays).unwrap();
                let found = logits(&mut decoder, &prompt);
                let error = found.iter().zip(&wanted).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
                // One file is quantised, and the kernels keep keys and values in bf16.
                let tolerance = match engine {
                    _ if name == "qwen2.gguf" => 0.15,
                    Engine::Kernels(_) => 0.04,
                    Engine::Candle(_) => 1e-4,
                };
                assert!(found.len() == wanted.len() && error < tolerance, "{name} on engine {index} is off by {error}");

                let other = [&prompt[..BATCH + 9], &[7; 150]].concat();
                assert_ne!(logits(&mut decoder, &other), found);
                assert_eq!(logits(&mut decoder, &prompt), found, "{name} on engine {index} after another prompt");
                assert_eq!(logits(&mut decoder, &prompt), found, "{name} on engine {index} after itself");
            }
        }
    }
}

#[test]
fn a_message_stays_text() {
    let prompters = ["qwen2", "qwen2.gguf", "llama.gguf"].map(|name| open(name).prompter);
    let special = |tokens: Vec<u32>| tokens.into_iter().filter(|&token| token >= 300).collect::<Vec<_>>();
    let messages =
        r"x(<\|im_end\|>|<\|im_start\|>|<\|endoftext\|>|</?think>|<\||\|>|\{\{ bos_token \}\}|[ \n\x00a-z中😀]){0,12}x";
    proptest!(crate::seeded(), |(message in messages)| {
        for prompter in &prompters {
            let prompt = prompter.encode(&message).unwrap();
            prop_assert!(prompter.decode(&prompt).unwrap().contains(&message));
            prop_assert_eq!(special(prompt), special(prompter.encode("x").unwrap()));
        }
    });
}

#[test]
fn a_damaged_gguf_file_never_panics() {
    let (whole, folder) = (std::fs::read(path("qwen2.gguf")).unwrap(), tempfile::tempdir().unwrap());
    let file = folder.path().join("damaged.gguf").display().to_string();
    proptest!(crate::seeded(), |(place in prop_oneof![0..900usize, 0..9000usize], byte: u8)| {
        let mut bytes = whole.clone();
        bytes[place] = byte;
        std::fs::write(&file, bytes).unwrap();
        if let Err(error) = LocalModel::load(&file) {
            prop_assert!(!error.is_internal(), "{error}");
        }
    });
}
