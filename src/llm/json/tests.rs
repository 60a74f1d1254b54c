use proptest::prelude::*;
use serde_json::json;

use super::*;

#[track_caller]
fn check(cut_off: bool, cases: &[(&str, Value)]) {
    let is_wrong = |(text, value): &&(&str, Value)| read(text) != Some(Found { value: value.clone(), cut_off });
    let wrong: Vec<_> =
        cases.iter().filter(is_wrong).map(|(text, _)| format!("{text} gave {:?}", read(text))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn one_value_in_many_wrappings() {
    let texts = [
        r#"{"a": ["x", 1], "b": null}"#,
        "\u{feff}Here it is [as asked], after [1]:\n```json\n{\"a\": [\"x\", 1], \"b\": null}\n```\nSee {this} and [2].",
        "<think>Perhaps {\"a\": [\"a much longer draft than the answer\"]}</think>{\"a\": [\"x\", 1], \"b\": null}",
        r#"{"a": ["x", 1,], "b": null,}"#,
        "{\"a\": [\"x\", 1]\n\"b\": null}",
        "{'a': ['x', 1], 'b': None}",
        "{“a”: [‘x’, 1], “b”: null}",
        "{a: [\"x\", 1], b: null}",
        "{ // the list\n\"a\": [\"x\", /* one */ 1], # and\n\"b\": null}",
    ];
    check(false, &texts.map(|text| (text, json!({"a": ["x", 1], "b": null}))));
}

#[test]
fn safe_repairs() {
    check(
        false,
        &[
            ("[True, False, -1.5e3]", json!([true, false, -1500.0])),
            ("[\"a\"\n\"b\" \"c\"]", json!(["a", "b", "c"])),
            ("{\"a\": \"x\"\n \"b\": \"y\"}", json!({"a": "x", "b": "y"})),
            (r#"[{"a": 1} {"a": 2}]"#, json!([{"a": 1}, {"a": 2}])),
            ("{\"a\": 1}\n{\"a\": 2}\n{Done}", json!([{"a": 1}, {"a": 2}])),
            ("{first page: 3}", json!({"first page": 3})),
            ("[\"one\ntwo\tthree\"]", json!(["one\ntwo\tthree"])),
            (r#"{"t": "The "best" way", "u": "Say "no""}"#, json!({"t": "The \"best\" way", "u": "Say \"no\""})),
            (r#"{"t": "Both "a", "b" and "c", we see"}"#, json!({"t": r#"Both "a", "b" and "c", we see"#})),
            (
                "{'t': 'Crohn's and the authors' view', 'u': 'it\\'s'}",
                json!({"t": "Crohn's and the authors' view", "u": "it's"}),
            ),
            (
                r#"["$\alpha \beta \frac{1}{2} \times \nu_i \underline{x} \%$"]"#,
                json!([r"$\alpha \beta \frac{1}{2} \times \nu_i \underline{x} \%$"]),
            ),
            (r#"["a\nu\tb \u00e9 \ud83d\ude00 \ud83d \xa0 \\beta",]"#, json!(["a\nu\tb é 😀 \u{fffd} \u{a0} \\beta"])),
            (r#"["a\u0000b"]"#, json!(["a\u{fffd}b"])),
            (r#"["see http://a.example // b", "</think>"]"#, json!(["see http://a.example // b", "</think>"])),
        ],
    );
}

#[test]
fn of_a_cut_off_value_only_what_is_complete() {
    check(
        true,
        &[
            (r#"["one", "tw"#, json!(["one"])),
            (r#"["one", "two""#, json!(["one", "two"])),
            (r#"["one", "say "two""#, json!(["one"])),
            ("[1, 23", json!([1])),
            ("```json\n[1, 2,\n```", json!([1, 2])),
            (r#"{"refs": [{"t": "A"}, {"t": "B", "year": 20"#, json!({"refs": [{"t": "A"}]})),
            (r#"{"a": "x", "text": "Half a sen"#, json!({"a": "x"})),
            (r#"{"a": "x", "te"#, json!({"a": "x"})),
            ("{\"a\": 1}\n{\"a\": 2}\n{\"a\"", json!([{"a": 1}, {"a": 2}])),
        ],
    );
}

#[test]
fn what_would_need_a_guess_is_refused() {
    let deep = format!("{}1{}", "[".repeat(100_000), "]".repeat(100_000));
    for text in [
        "",
        "No JSON [here], {or} here.",
        "Cut before it began: [",
        r#"{"a": unknown}"#,
        r#"{"a": , "b": [1]}"#,
        r#"{"refs": [{"t": "A"}, {"t": B}, {"t": "C"}]} as in [1]"#,
        r#"[{"t": "A"}, ..., {"t": "C"}]"#,
        r#"["say "a", "b" now"]"#,
        "[1 000]",
        "[1e999]",
        &deep,
    ] {
        assert_eq!(read(text), None, "{}", &text[..text.len().min(80)]);
    }
}

/// A parser that is quadratic in any of these would not finish.
#[test]
fn long_repetitions_are_read() {
    for piece in ["[", "{", "[a", "{a", "[\"", "\" ", "[/*", "{}x", "[ ", "</think>", "{} {a ", "{} {\"a\":\"x"] {
        assert!(find(&piece.repeat(200_000 / piece.len())).is_none_or(|value| !value.is_string()), "{piece}");
    }
}

#[test]
fn thinking_is_removed() {
    for (text, expected) in [
        ("<think>a</think>\n\nB", "B"),
        (" <THINKING>a</THINKING>B\n<think>c</think>D", "B\nD"),
        ("[THINK]a[/THINK]B", "B"),
        ("<think>a `</think>` b</think>C", "C"),
        ("a\n</think>\nB", "B"),
        ("a.</think>B", "B"),
        ("<think>a, and then", ""),
        ("A\n<think>b", "A"),
        ("It wraps steps in <think> and </think> tags.", "It wraps steps in <think> and </think> tags."),
        ("It forces `</think>` early, or the </think> token.", "It forces `</think>` early, or the </think> token."),
    ] {
        assert_eq!(without_thinking(text), expected);
    }
}

fn values() -> impl Strategy<Value = Value> {
    let text = r#"[a-e '",:{}\[\]/#\\\né“]{0,10}"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        text.prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 20, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn valid_json_in_prose_is_unchanged(items in prop::collection::vec(values(), 0..4)) {
        let value = Value::from(items);
        prop_assert_eq!(find(&format!("Sure: {value} Done.")), Some(value.clone()));
        prop_assert_eq!(find(&format!("```json\n{value:#}\n```")), Some(value));
    }

    #[test]
    fn a_cut_array_gives_a_prefix_of_its_items(items in prop::collection::vec(values(), 1..5), cut in any::<prop::sample::Index>()) {
        let text = Value::from(items.clone()).to_string();
        if let Some(found) = read(&text[..text.floor_char_boundary(cut.index(text.len()))]) {
            prop_assert!(found.cut_off && items.starts_with(found.value.as_array().unwrap()), "{:?}", found);
        }
    }

    #[test]
    fn noise_gives_an_object_an_array_or_nothing(text in r#"([\[\]{}"'“”:, \n\\u1/*]|<think>|</think>|None|\PC){0,40}"#) {
        prop_assert!(find(&text).is_none_or(|value| value.is_array() || value.is_object()));
    }
}
