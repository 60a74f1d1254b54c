//! The `metric` commands on pairs of texts, and the models behind them.

mod hub;

use serde::Serialize;
use serde_json::{Value, json};

use crate::site::{Ran, each, lines, list, program, run};

pub const COMPARED: [&str; 2] = ["candidate", "reference"];
pub const INFERRED: [&str; 2] = ["premise", "hypothesis"];

/// The list of the lines that `metric` prints.
pub async fn metric(arguments: &[&str], columns: [&str; 2], pairs: &[(impl Serialize, impl Serialize)]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pairs.jsonl");
    let rows: String = pairs.iter().map(|(a, b)| format!("{}\n", json!({columns[0]: a, columns[1]: b}))).collect();
    std::fs::write(&file, rows).unwrap();
    let found = lines(
        &run(folder.path(), &[&["metric"], arguments, &[file.to_str().unwrap(), "--json"]].concat()).await.text(),
    );
    assert_eq!(found.len(), pairs.len());
    found.into()
}

/// A folder of `tests/models`. Their window is 48 tokens.
fn tiny(family: &str) -> String {
    format!("{}/tests/models/{family}", env!("CARGO_MANIFEST_DIR"))
}

async fn metric_of_file(arguments: &[&str], content: impl AsRef<[u8]>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pairs");
    std::fs::write(&file, content).unwrap();
    run(folder.path(), &[&["metric"], arguments, &[file.to_str().unwrap()]].concat()).await
}

const ONE_PAIR: &str = r#"{"candidate": "the data", "reference": "a paper", "premise": "the data", "hypothesis": "a"}"#;

#[tokio::test]
async fn cosine_equals_sentence_transformers_in_any_script() {
    let pairs = [
        ("The ablation is in Table 3.", "Table 3 reports this ablation."),
        ("The ablation is in Table 3.", "Zebras graze at dawn."),
        ("实验不充分。", "Эксперименты недостаточны 🙂"),
    ];
    let found = metric(&["cosine"], COMPARED, &pairs).await;
    for (found, expected) in list(&found).iter().zip([0.894624, -0.015326, 0.414024]) {
        assert!((found["cosine"].as_f64().unwrap() - expected).abs() < 2e-4, "{found}");
        assert_eq!(found["model"], "sentence-transformers/all-MiniLM-L6-v2");
    }

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pair.jsonl");
    std::fs::write(&file, json!({"candidate": pairs[1].0, "reference": pairs[1].1}).to_string()).unwrap();
    let mut in_f32 = program(folder.path());
    in_f32.args(["metric", "cosine", "--json"]).arg(file).env("SECONDREAD_F32", "1");
    let found = Ran(in_f32.output().await.unwrap()).json();
    assert!((found["cosine"].as_f64().unwrap() + 0.015326).abs() < 2e-6, "{found}");
}

#[tokio::test]
async fn blank_text_is_undefined_and_odd_text_is_scored() {
    let odd = ["\0 a", "[SEP] </s> a", "审稿 the data 🙂", &"a ".repeat(3000)].map(|text| json!(text));
    let texts = [json!(""), json!(" \n\u{a0}"), Value::Null].into_iter().chain(odd);
    let pairs: Vec<_> = texts.flat_map(|text| [(text.clone(), json!("the data")), (json!("the data"), text)]).collect();
    for (arguments, columns, score) in [
        (vec!["rouge"], COMPARED, "rougeL"),
        (vec!["cosine", "--model", &tiny("distilbert")], COMPARED, "cosine"),
        (vec!["bertscore", "--model", &tiny("roberta"), "--layer", "1"], COMPARED, "f1"),
        (vec!["nli", "--model", &tiny("bart")], INFERRED, "neutral"),
    ] {
        let found = each(&metric(&arguments, columns, &pairs).await, score);
        let (blank, odd) = list(&found).split_at(6);
        assert!(blank.iter().all(Value::is_null) && odd.iter().all(Value::is_f64), "{score}: {found}");
    }
}

#[tokio::test]
async fn text_that_a_model_cannot_read_is_undefined() {
    let pairs = [("กขค.", "ᚠᚢᚦ."), ("😀😀", "🚗"), ("the data 😀", "the data")];
    let found = each(&metric(&["cosine", "--model", &tiny("distilbert")], COMPARED, &pairs).await, "cosine");
    assert!(found[0].is_null() && found[1].is_null() && found[2].is_f64(), "{found}");
}

#[tokio::test]
async fn standard_input_may_use_other_names_and_keeps_its_ids() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pairs");
    std::fs::write(&file, "ID,Prediction,Target\nx7,a b,a b\n").unwrap();
    let mut command = program(folder.path());
    command.args(["metric", "rouge", "-", "--json"]).stdin(std::fs::File::open(file).unwrap());
    let found = Ran(command.output().await.unwrap()).json();
    assert_eq!(found, json!({"id": "x7", "rouge1": 1.0, "rouge2": 1.0, "rougeL": 1.0}));
}

#[tokio::test]
async fn the_end_of_a_long_text_counts_unless_it_is_truncated() {
    let [first, second] = ["paper", "method"].map(|last| "the data ".repeat(60) + &format!("{last} ").repeat(60));
    let pairs = [("the data", first.as_str()), ("the data", &second), ("the data", "a")];
    let model = tiny("deberta");
    for (arguments, columns, score) in [
        (vec!["cosine"], COMPARED, "cosine"),
        (vec!["bertscore", "--layer", "2"], COMPARED, "recall"),
        (vec!["nli"], INFERRED, "neutral"),
    ] {
        let chunked = metric(&[&arguments[..], &["--model", &model]].concat(), columns, &pairs).await;
        assert_eq!(each(&chunked, "over_long"), json!(["chunked", "chunked", null]));
        assert_ne!(chunked[0][score], chunked[1][score]);
        let truncated = metric(&[&arguments[..], &["--model", &model, "--truncate"]].concat(), columns, &pairs).await;
        assert_eq!(each(&truncated, "over_long"), json!(["truncated", "truncated", null]));
        assert_eq!(truncated[0][score], truncated[1][score]);
        assert_eq!(truncated[2], chunked[2]);
    }
}

#[tokio::test]
async fn a_table_gives_a_table_with_means() {
    let found =
        metric_of_file(&["rouge"], "Id;Reference;Candidate\r\n1;the cats sat;The cat sat.\r\n2;a b;\r\n3;a b;a c")
            .await;
    assert!(String::from_utf8_lossy(&found.0.stderr).contains("Undefined for 1 of 3 pairs"));
    let rows: Vec<_> = found.text().lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "Pair rouge1 rouge2 rougeL",
        "1 1.0000 1.0000 1.0000",
        "2 undefined undefined undefined",
        "3 0.5000 0.0000 0.5000",
        "Mean 0.7500 0.5000 0.7500",
    ];
    assert_eq!(rows, expected);
}

#[tokio::test]
async fn many_pairs_keep_their_order() {
    let pairs: Vec<_> = (0..9000).map(|index| (index % 7, 3)).collect();
    let expected: Vec<_> = pairs.iter().map(|(a, b)| f64::from(a == b)).collect();
    assert_eq!(each(&metric(&["rouge"], COMPARED, &pairs).await, "rouge1"), json!(expected));
}

#[tokio::test]
async fn itf_idf_leaves_out_headings_and_needs_two_reviews() {
    let table =
        "Review,Text\na,Weaknesses:\na,Zebras graze.\nb,The proof is wrong.\na,The proof is wrong.\nb,\nc,## Summary\n";
    let found = metric_of_file(&["itf-idf", "--json"], table).await.json();
    // Of a's two unlike segments, one is in no other review.
    let of_a = 2f64.ln().powi(2) / 2.0;
    assert_eq!(found["per_review"], json!({"a": of_a, "b": 0.0, "c": null}));
    assert_eq!([&found["itf_idf"], &found["reviews"], &found["segments"]], [of_a / 2.0, 2.0, 3.0]);
    assert_eq!(metric_of_file(&["itf-idf", "--json", "--keep-headings"], table).await.json()["segments"], 5);
    assert!(metric_of_file(&["itf-idf"], "review,text\na,审稿\na,Why?").await.text().contains("0.5: undefined"));
}

#[tokio::test]
async fn mistakes_are_named() {
    let (bert, huge) = (tiny("bert"), json!({"candidate": "a ".repeat(600_000), "reference": "a"}).to_string());
    for (arguments, content, words) in [
        (
            &["nli"][..],
            r#"{"candidate": "a", "reference": "b"}"#,
            "line 1: there is no \"premise\". The columns are: candidate, reference.",
        ),
        (&["rouge"], r#"{"candidate": ["a"], "reference": "b"}"#, "must be text"),
        (&["rouge"], "candidate,reference\n", "no row has a candidate and a reference"),
        (&["itf-idf"], "review,text\n,a", "line 2: the review has no name"),
        (&["itf-idf", "--threshold", "50"], "review,text\na,a", "from 0 to 1"),
        (&["cosine"], &huge, "line 1: the candidate is longer than 1 MiB"),
        (&["cosine", "--model", "./no/such"], ONE_PAIR, "neither a folder nor a model name"),
        (&["cosine", "--model", &tiny("")], ONE_PAIR, "it has no config.json"),
        (&["bertscore", "--model", &bert], ONE_PAIR, "Choose one from 0 to 2 with --layer"),
        (&["bertscore", "--model", &bert, "--layer", "3"], ONE_PAIR, "it has no layer 3"),
        (&["nli", "--model", "sentence-transformers/all-MiniLM-L6-v2"], ONE_PAIR, "not an NLI model"),
    ] {
        let message = metric_of_file(arguments, content).await.failure();
        assert!(message.contains(words), "{message}");
    }
}

#[tokio::test]
async fn a_spoiled_model_is_refused_with_the_cause() {
    let config = |key: &str, value: Value| {
        let mut config: Value =
            serde_json::from_slice(&std::fs::read(tiny("distilbert/config.json")).unwrap()).unwrap();
        config[key] = value;
        ("config.json", config.to_string().into_bytes())
    };
    let weights = std::fs::read(tiny("distilbert/model.safetensors")).unwrap();
    let not_numbers = [&weights[..weights.len() - 4000], &[0xff; 4000]].concat();
    for ((file, content), words) in [
        (config("model_type", json!("gpt2")), "its architecture is \"gpt2\""),
        (config("n_layers", json!(3)), "is not among its weights"),
        (config("dim", json!(16)), "has the shape"),
        (config("n_heads", json!(0)), "no usable num_attention_heads"),
        (config("position_embedding_type", json!("rotary")), "\"rotary\" is not supported"),
        (("config.json", b"{".into()), "config.json cannot be read"),
        (("tokenizer.json", b"{}".into()), "its tokenizer cannot be read"),
        (("model.safetensors", weights[..5000].into()), "its weights are damaged"),
        (("model.safetensors", not_numbers), "results that are not numbers"),
    ] {
        let model = tempfile::tempdir().unwrap();
        for entry in std::fs::read_dir(tiny("distilbert")).unwrap().map(Result::unwrap) {
            std::fs::copy(entry.path(), model.path().join(entry.file_name())).unwrap();
        }
        std::fs::write(model.path().join(file), content).unwrap();
        for command in ["cosine", "nli"] {
            let message =
                metric_of_file(&[command, "--model", model.path().to_str().unwrap()], ONE_PAIR).await.failure();
            assert!(message.contains(words), "{command}: {message}");
        }
    }
}
