//! Chat models in this process: a real small one, and the tiny random ones of `tests/chat_models`.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use candle_core::Device;
use candle_core::quantized::gguf_file::{self, Content};
use secondread::llm::local::LocalModel;
use secondread::llm::{Ending, Failure, Reply, Request};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::site::{lines, run};

fn tiny(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/chat_models").join(name)
}

fn load(path: impl AsRef<Path>) -> Arc<LocalModel> {
    LocalModel::load(path.as_ref().to_str().unwrap()).unwrap()
}

fn refusal(path: impl AsRef<Path>) -> String {
    LocalModel::load(path.as_ref().to_str().unwrap()).err().expect("it is refused").public_message()
}

/// A model of this test alone, with some settings replaced.
fn copy(name: &str, file: &str, changes: Value) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in tiny(name).read_dir().unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    let mut settings: Value = serde_json::from_slice(&fs::read(folder.path().join(file)).unwrap()).unwrap();
    settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(folder.path().join(file), settings.to_string()).unwrap();
    folder
}

fn request(message: &str, max_tokens: u32) -> Request {
    Request { rest: message.into(), max_tokens, ..Request::default() }
}

fn ask(model: &LocalModel, request: &Request) -> Reply {
    model.chat(request, &|| false).unwrap()
}

/// The expected reply and counts are those of transformers in f32.
#[tokio::test]
async fn a_real_model_replies_as_in_transformers() {
    let folder = tempfile::tempdir().unwrap();
    let (model, asked) = ("HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of France?");
    let command = ["chat", model, asked, "What is the capital of Italy, and of Spain?", "--max-tokens", "8", "--json"];
    let replies = lines(&run(folder.path(), &command).await.text());
    let told = |at: usize| json!(["reply", "ending", "cached_tokens", "output_tokens"].map(|key| &replies[at][key]));
    assert_eq!(told(0), json!(["The capital of France is Paris.", "finished", 0, 8]));
    assert_eq!(told(1), json!(["The capital of Italy is Rome, and", "cut_off", 29, 8]));
    assert_eq!(replies[0]["input_tokens"], 37);

    let too_long = run(folder.path(), &["chat", tiny("llama").to_str().unwrap(), asked]).await.failure();
    assert!(too_long.contains("room for 12 tokens"), "{too_long}");
}

#[test]
fn a_reply_depends_on_the_prompt_and_seed_alone() {
    let folder = copy("llama", "config.json", json!({}));
    let model = load(&folder);
    let sampled =
        |seed| Request { temperature: Some(1.0), seed, prefix: "A paper. ".repeat(20), ..request("Why?", 12) };
    let first = ask(&model, &sampled(1));
    assert_ne!(ask(&model, &sampled(2)).raw, first.raw);
    ask(&model, &Request { rest: "And how?".into(), ..sampled(1) });
    let again = ask(&model, &sampled(1));
    assert_eq!(again.raw, first.raw);
    assert!(first.usage.unwrap().cached == 0 && again.usage.unwrap().cached > 100);
    let greedy = ask(&model, &Request { temperature: None, ..sampled(1) }).raw;
    assert!(greedy != first.raw && greedy == ask(&model, &Request { temperature: Some(0.0), ..sampled(2) }).raw);

    let watched = Arc::downgrade(&model);
    assert!(Arc::ptr_eq(&model, &load(&folder)));
    drop(model);
    assert!(watched.upgrade().is_none());
}

#[test]
fn a_call_can_be_stopped_at_any_step() {
    let folder = copy("qwen2", "config.json", json!({}));
    let asked = request(&"A paper. ".repeat(40), 4);
    let whole = ask(&load(&folder), &asked).raw;
    for steps in 0..5 {
        let (model, polled) = (load(&folder), Cell::new(0));
        let stopped = model.chat(&asked, &|| polled.replace(polled.get() + 1) == steps);
        assert!(matches!(stopped, Err(Failure::Busy { .. })), "{steps}: {stopped:?}");
        assert_eq!(ask(&model, &asked).raw, whole);
    }
}

#[test]
fn a_prompt_must_leave_room_for_the_reply() {
    let (model, message) = (load(tiny("llama")), "A paper. ".repeat(50));
    let used = ask(&model, &request(&message, 1)).usage.unwrap().input;
    let failure = |request| model.chat(&request, &|| panic!("nothing is computed")).unwrap_err();
    assert!(model.chat(&request(&message, 512 - used), &|| false).is_ok());
    assert_eq!(failure(request(&message, 513 - used)), Failure::Overflow { used: Some(used), room: Some(used - 1) });
    assert_eq!(failure(request(&message.repeat(10_000), 12)), Failure::Overflow { used: None, room: Some(500) });
    assert!(matches!(failure(request("Why?", 512)), Failure::Fatal(message) if message.contains("context of 512")));
}

#[test]
fn every_end_token_ends_a_reply_and_cut_off_thinking_is_no_answer() {
    let folder = copy("llama", "generation_config.json", json!({"eos_token_id": Vec::from_iter(0..320)}));
    let reply = ask(&load(&folder), &request("Why?", 9));
    assert_eq!((reply.raw.as_str(), reply.ending, reply.usage.unwrap().output), ("", Ending::Finished, 1));

    let reply = ask(&load(tiny("qwen3.gguf")), &request("Why?", 5));
    assert_eq!((reply.text.as_str(), reply.ending), ("", Ending::CutOff));
    assert!(reply.raw.starts_with("<think>") && reply.raw.len() > "<think>".len());
}

#[test]
fn a_split_gguf_model_is_read_whole() {
    let (mut file, folder) = (fs::File::open(tiny("llama.gguf")).unwrap(), tempfile::tempdir().unwrap());
    let content = Content::read(&mut file).unwrap();
    let names = content.tensor_infos.keys();
    let arrays: Vec<_> = names.map(|name| (name, content.tensor(&mut file, name, &Device::Cpu).unwrap())).collect();
    let arrays: Vec<_> = arrays.iter().map(|(name, array)| (name.as_str(), array)).collect();
    let settings: Vec<_> = content.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let part = |number: u32| folder.path().join(format!("llama-0000{number}-of-00002.gguf"));
    gguf_file::write(&mut fs::File::create(part(1)).unwrap(), &settings, &arrays[..9]).unwrap();
    assert!(refusal(part(1)).contains("llama-00002-of-00002.gguf cannot be read"));
    gguf_file::write(&mut fs::File::create(part(2)).unwrap(), &[], &arrays[9..]).unwrap();
    let [split, whole] = [part(1), tiny("llama")].map(|path| ask(&load(path), &request("Why?", 6)).raw);
    assert_eq!(split, whole);
}

#[test]
fn a_model_that_cannot_run_is_refused_with_the_cause() {
    for (changes, cause) in [
        (json!({"model_type": "gemma"}), "Its type \"gemma\" is not supported"),
        (json!({"quantization_config": {"quant_method": "awq"}}), "must be a GGUF file"),
        (json!({"rope_scaling": {"type": "longrope"}}), "\"longrope\", is not supported"),
        (json!({"num_attention_heads": 0}), "num_attention_heads is missing or out of range"),
        (json!({"num_hidden_layers": 1_000_000}), "is not among its weights"),
        (json!({"intermediate_size": 128}), "has the shape [64, 32], not [128, 32]"),
    ] {
        let refusal = refusal(copy("llama", "config.json", changes));
        assert!(refusal.starts_with("Model ") && refusal.contains(cause), "{refusal}");
    }
    let folder = copy("llama", "config.json", json!({}));
    let template = folder.path().join("chat_template.jinja");
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    for (text, cause) in [("{{ raise_exception('Never') }}", "Never"), ("Hi", "exactly once"), (endless, "fuel")] {
        fs::write(&template, text).unwrap();
        assert!(refusal(&folder).contains(cause), "{}", refusal(&folder));
    }
    fs::remove_file(template).unwrap();
    assert!(refusal(&folder).contains("no chat template"));

    let (whole, file) = (fs::read(tiny("llama.gguf")).unwrap(), folder.path().join("cut.gguf"));
    assert!(refusal(&file).contains("neither a file nor a name"));
    for length in [100, whole.len() - 100] {
        fs::write(&file, &whole[..length]).unwrap();
        assert!(refusal(&file).contains("damaged or incomplete"), "{}", refusal(&file));
    }
    assert!(refusal(tiny("llama/model.safetensors")).contains("name its folder"));
    assert!(refusal(tiny("")).contains("name its .gguf file"));
}
