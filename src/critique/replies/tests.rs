use proptest::prelude::*;
use serde_json::json;

use super::*;

fn all(text: &str, segments: usize) -> Reading {
    labeling_all(text, segments, Ending::Finished, &BTreeSet::new())
}

fn select(text: &str, segments: usize) -> Reading {
    select_deficient(text, segments, Ending::Finished)
}

/// As "2=reason 5", by number, with "?" at the end if it is unanswered.
fn brief(reading: &Reading) -> String {
    let flag = |(position, flag): (&usize, &Flag)| {
        let reason = flag.reason.iter().map(|reason| format!("={reason}"));
        let quotation = flag.quotation.iter().map(|quotation| format!("<{quotation}>"));
        [(position + 1).to_string()].into_iter().chain(reason).chain(quotation).collect::<String>()
    };
    reading.flags.iter().map(flag).chain((!reading.answered).then(|| "?".into())).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(read: impl Fn(&str) -> Reading, cases: &[(&str, &str)]) {
    let results = cases.iter().map(|&(text, expected)| (text, expected, brief(&read(text))));
    let wrong: Vec<_> = results.filter(|(_, expected, found)| found != expected).collect();
    assert!(wrong.is_empty(), "(reply, expected, found): {wrong:#?}");
}

#[test]
fn one_labelling_in_many_styles() {
    let styles = [
        "1. Yes\n2. No, It is vague.\n3. Yes",
        "\u{feff}1. Yes\r\n2. No. It is vague.\r\n3. Yes\r\n",
        "[1]. [Yes]\n[2]. [No][It is vague.]\n[3]. [Yes]",
        "[1] Yes\n[2] [No, It is vague.]\n[3] Yes",
        "1.Yes\n2.NoIt is vague.\n3.Yes",
        "1 yes\n2 NO - It is vague.\n3 YES",
        "(1) \"Yes\"\n(2) \"No,\" It is vague.\n(3) \"Yes.\"",
        "**1. Yes**\n\n**2. No** — It is vague.\n\n**3. Yes**",
        "- **Segment 1:** Yes\n- **Segment 2:** No (It is vague.)\n- **Segment 3:** Yes",
        "S1: ✅ Yes\nS2: ❌ No: It is vague.\nS3: ✅ Yes",
        "1. Yes 2. No, It is vague. 3. Yes",
        "1: Yes, 2: No; It is vague., 3: Yes",
        "    1. Yes\n    2. No, It is\n       vague.\n    3. Yes",
        "1. Reliable\n2. Unreliable: It is vague.\n3. Not deficient",
        "1. No issues.\n2. Yes, deficient. It is vague.\n3. No, this segment is not deficient.",
        "1. Yes, no problem here\n2. No\n\nReason: It is vague.\n\n3. Yes",
        "1, 3: Yes\n2: No, It is vague.",
        "Segments 1-3: Yes\nSegment 2: No, It is vague.",
        "2. No, It is vague.\n\nAll other segments are reliable.",
        "3. Yes\n2. No, It is vague.\n1. Yes\n2. No, again.\n4. No, there is no such segment.",
        "Sure! Here is my assessment:\n\n```text\n1. Yes\n3. Yes\n2. No, It is vague.\n```\n\nThe review is good on the whole.",
        "1. Yes\n3. Yes\n2. No, It is vague.\nLet me know if you need more.",
        "<think>\n1. No, hmm\n</think>\n1. Yes\n2. No, It is vague.\n3. Yes",
        "1. No, maybe.\n</think>\n\n1. Yes\n2. No, It is vague.\n3. Yes",
        "1. No, a draft.\n\n**Final answer:**\n1. Yes\n2. No, It is vague.\n3. Yes",
        "The criteria:\n1. Errors\n2. No evidence\n\n1. Yes\n2. No, It is vague.\n3. Yes",
        "1. \"No, never.\" - Yes\n2. \"Yes, it is bad.\" No, It is vague.\n3. “No code.” **Yes**",
        "1. No baseline is given. Yes\n2. The work is weak. No, It is vague.\n3. Is it new? - Yes",
        "1. The method is new.\nYes\n2. The work is weak.\nNo, It is vague.\n3. Thanks.\nReliable",
        "### Segment 1\nNo, never.\n**Assessment:** Yes\n### Segment 2\n> Weak.\n\n**Assessment:** No\n\n**Reason:** It is vague.\n### Segment 3\nReliable",
        "1. Deficient: No\n2. Deficient: Yes\n   Explanation: It is vague.\n3. Reliable: Yes",
        "1. Reason: it is right. Verdict: Yes\n2. Reason: It is vague.\nVerdict: No\n3. Verdict: Yes",
        "| Index | Verdict | Reason |\n|---|---|---|\n| 1 | Yes | |\n| 2 | **No** | It is vague. |\n| 3 | Yes | - |",
        "| # | Text | Deficient? | Why |\n|-|-|-|-|\n| 1 | No. | No | N/A |\n| 2 | Weak | Yes | It is vague. |\n| 3 | Yes. | No |",
        "| 1 | New. | Yes |\n| 2 | Weak. | No | It is vague. |\n| 3 | Thanks | Yes |",
        "**Strengths:**\nAnswer: 1. Yes\n2. No, It is vague.\n\n**Questions:**\n3. Yes",
        "<answer>\nSegment 1:\nOverall, it is good.\nYes\n3. Yes\n2. No, It is vague.\n</answer>",
        "1\tYes\n2\tNo\tIt is vague.\n3\tYes",
        "Reliable segments: 1, 3\n\nDeficient segments:\n2. It is vague.",
        r#"{"1": "Yes", "2": "No, It is vague.", "3": "Yes"}"#,
        r#"["Yes", "No, It is vague.", "Yes"]"#,
        r#"["1. Yes", "2. No, It is vague.", "3. Yes"]"#,
        r#"[[1, "Yes"], [2, "No", "It is vague."], [3, "Yes"]]"#,
        "```json\n{\"results\": [\n{\"index\": 1, \"assessment\": \"Yes\"},\n{\"index\": \"2\", \"assessment\": \"No\", \"explanation\": \"It is vague.\"},\n{\"index\": 3, \"assessment\": \"Yes\"},\n]}\n```",
        "{'id': 1, 'deficient': False}\n{'id': 2, 'deficient': True, 'reason': 'It is vague.'}\n{'id': 3, 'reliable': True}",
        r#"{"segment_1": {"verdict": "fine"}, "segment_2": {"verdict": "deficient", "reason": "It is vague."}, "segment_3": "ok"}"#,
    ];
    check(|text| all(text, 3), &styles.map(|text| (text, "2=It is vague.")));
}

#[test]
fn labellings_that_are_odd_or_unclear() {
    check(
        |text| all(text, 3),
        &[
            ("", "?"),
            ("I cannot assess this review.", "?"),
            ("Yes", "?"),
            ("[index]. [Yes or No][Your explanation]", "?"),
            ("1. Yes or No\n2. Yes/No\n3. No/Yes", "?"),
            ("1. Yes\n2. No", "2 ?"),
            ("1. Yes\n2. Maybe\n3. Yes", "?"),
            ("1. Yes\n2. No evidence is given\n3. Nothing", "?"),
            ("1. Yes\n2. No, vague\n3. Yes\n2. Yes", "?"),
            ("0. Yes\n1. No, vague\n2. Yes", "?"),
            ("0. Yes\n1. No, vague\n2. Yes\n3. Yes", "1=vague"),
            ("1-3. Yes, except 2", "?"),
            ("All segments are reliable.", ""),
            ("All segments are reliable except the second.", "?"),
            ("1. Fine-tuning is slow\n2. Yes\n3. Yes", "?"),
            ("1-99999999999999999999999: No", "1 2 3"),
            (r#"{"1": true, "2": false, "3": true}"#, "?"),
            ("1. No because it errs\n2. Yes\n3. Yes", "1=because it errs"),
            ("Segment 1 is deficient because it errs.\nSegments 2 and 3 are fine.", "1=is deficient because it errs."),
            ("1. No:\n1. It errs.\n2. No proof is given.\n2. Yes\n3. Yes", "1=1. It errs. 2. No proof is given."),
            (
                "1. Yes\n2. No, twice:\n   1. No, it errs.\n   2. Yes, it does.\n3. Yes",
                "2=twice: 1. No, it errs. 2. Yes, it does.",
            ),
            ("1. No, it gives\n2.5 as the gain, see [3].\n2. Yes\n3. Yes", "1=it gives 2.5 as the gain, see [3]."),
            ("1. No, the set {\"2\": 1} is given.\n2. Yes\n3. Yes", "1=the set {\"2\": 1} is given."),
        ],
    );
}

#[test]
fn headings_need_no_verdict() {
    let read = |text: &str| labeling_all(text, 3, Ending::Finished, &BTreeSet::from([0]));
    check(read, &[("2. Yes\n3. No", "3"), ("1. N/A\n2. Yes\n3. Yes", ""), ("1. Yes\n2. Yes", "?")]);
    assert!(!labeling_all("Hello.", 1, Ending::Finished, &BTreeSet::from([0])).answered);
}

#[test]
fn marked_quotations() {
    check(
        |text| all(text, 1),
        &[
            (r#"1. No | Quote: "we ran 5 seeds" | It is there."#, "1=It is there.<we ran 5 seeds>"),
            ("1. **No** | **Quote:** “we ran 5 seeds” | **Reason:** It is there.", "1=It is there.<we ran 5 seeds>"),
            (r#"1. No | Quote: "p(y | x) is "exact"." | It is there."#, r#"1=It is there.<p(y | x) is "exact".>"#),
            (r#"1. No | Quote: "Good. Answer: yes." | It is there."#, "1=It is there.<Good. Answer: yes.>"),
            ("1. No | Quote: we ran 5 seeds | It is there.", "1=It is there.<we ran 5 seeds>"),
            (r#"1. No | "we ran 5 seeds" | It is there."#, "1=It is there.<we ran 5 seeds>"),
            (r#"1. No. It is there. Quote: "we ran 5 seeds""#, "1=It is there.<we ran 5 seeds>"),
            (r#"1. No, Quote: "we ran 5 seeds" It is there."#, "1=It is there.<we ran 5 seeds>"),
            ("1. No\n- Quotation: 'we ran 5 seeds'\n- Reason: It is there.", "1=It is there.<we ran 5 seeds>"),
            (r#"1. No, it says "we ran 5 seeds"."#, r#"1=it says "we ran 5 seeds"."#),
            (r#"1. No | Quote: none | Vague."#, "1=Vague."),
            (r#"1. No | Quote: "..." | Vague."#, "1=Vague."),
            (r#"1. No | Quote: "we ran"#, "1"),
            (r#"1. Yes | Quote: "No, never." | Right."#, ""),
            (
                r#"[{"segment": 1, "verdict": "No", "quote": "5 seeds", "reason": "It is there."}]"#,
                "1=It is there.<5 seeds>",
            ),
            ("|Segment|Verdict|Quote|Reason|\n|1|No|\"a \\| b\"|It is there.|", "1=It is there.<a | b>"),
        ],
    );
}

#[test]
fn one_selection_in_many_styles() {
    let styles = [
        "4. No proof is given.\n7. It errs.",
        "[4]. [No proof is given.]\n[7]. [It errs.]",
        "[4] No proof is given.\n[7] No, It errs.",
        "4 No proof is given.\n7 It errs.",
        "The deficient segments are:\n\n* **Segment 4**: No proof is given.\n* **Segment 7**: It errs.\n\nOverall, it is a fair review.",
        "4: No proof is given.; 7: It errs.",
        "Apart from the reliable segments:\nDeficient segment 4: No proof is given.\nDeficient segment 7: It errs.",
        "Segment 4 (\"It is weak.\"): No proof is given.\nSegment 7: “It is old.” - It errs.",
        "1. Segment 4: No proof is given.\n2. Segment 7: It errs.",
        "1. **[4]**: No proof is given.\n2. **[7]**: It errs.",
        "Deficient segments: 4, 7\n\n4. No proof is given.\n7. It errs.",
        "4. No proof is given.\n7. It errs.\n\nDeficient segments: [4, 7]\nSegments 1-3, 5 and 6 are fine.",
        "I look for:\n1. Errors\n2. Rudeness\n\nDeficient segments:\n4. No proof is given.\n7. It errs.",
        "## Deficient\n4. No proof is given.\n7. It errs.\n\n## Reliable\n1. A fair summary.\n2. Right.",
        "1. Yes\n2. Not deficient.\n3. None\n4. No proof is given.\n5. This segment is fine.\n6. No issues\n7. Deficient: It errs.",
        "7. It errs.\n4. No proof is given.\n7. Again.\n12. There is none such.\n0. Nor this.",
        "Segment 4: \"It is weak.\"\n\nReason: No proof is given.\n\nSegment 7: \"It is old.\"\n\nReason: It errs.",
        "| Segment | Reason |\n|:--|:--|\n| 4 | No proof is given. |\n| 7 | It errs. |",
        r#"{"4": "No proof is given.", "7": "It errs."}"#,
        r#"{"count": 2, "fine": [1, 2], "deficient_segments": [{"index": 4, "reason": "No proof is given."}, {"index": 7, "reason": "It errs."}]}"#,
    ];
    check(|text| select(text, 9), &styles.map(|text| (text, "4=No proof is given. 7=It errs.")));
}

#[test]
fn selections_of_nothing() {
    let answers = [
        "None",
        "**None.**",
        "N/A",
        "[]",
        "```json\n[]\n```",
        "1. None",
        r#"{"deficient": []}"#,
        "Deficient segments: none",
        "Deficient segments:\nNone",
        "No deficient segments found.",
        "After reading the review, I did not find any deficient segments.",
        "There are no deficient segments in this review.",
        "None of the segments are deficient.",
        "All segments are reliable.",
        "1-9. Yes",
    ];
    check(|text| select(text, 9), &answers.map(|text| (text, "")));
    let no_answers = [
        "",
        "No.",
        "I'm sorry, but I cannot identify the deficient segments.",
        "The reviewer makes 3 good points, and cites [4].",
        "Segment 3 is interesting, and the reviewer has a point.",
        "3 baselines are missing.",
        "None of this makes sense to me.",
        "There are no deficient segments, except perhaps the third.",
        "No other segments are deficient.",
        "Deficient segments:",
        "12. It errs.",
        "3. Yes",
        "[index]. [Your explanation]",
    ];
    check(|text| select(text, 9), &no_answers.map(|text| (text, "?")));
}

#[test]
fn selections_with_lists_and_numbers_in_reasons() {
    check(
        |text| select(text, 9),
        &[
            ("3, 5-7 and 9", "3 5 6 7 9"),
            ("[3, 5]", "3 5"),
            ("[\n 3,\n 5\n]", "3 5"),
            (r#"{"deficient": [3, "5"]}"#, "3 5"),
            ("The deficient segments are 3 and 5.", "3 5"),
            ("Segments 3–4: Vague.", "3=Vague. 4=Vague."),
            ("3 - 5 baselines are there.", "3=5 baselines are there."),
            ("3. No Transformer is named.", "3=No Transformer is named."),
            ("3. Yes, but it errs.", "3=Yes, but it errs."),
            ("3. Segment 2 says the same.", "3=Segment 2 says the same."),
            ("3. [1] is cited in [2]", "3=[1] is cited in [2]"),
            ("3. It errs.\nSegment 5 shows this.", "3=It errs. Segment 5 shows this."),
            (r#"3. It has {"2": 1}."#, r#"3=It has {"2": 1}."#),
            ("5. It errs.\n1. Vague.", "1=Vague. 5=It errs."),
            ("5. Twice:\n1. Rude.\n2. Wrong.\n7. Vague.", "5=Twice: 1. Rude. 2. Wrong. 7=Vague."),
            ("2. Bad.\n   1. Rude.\n   2. Wrong.\n3. Vague.", "2=Bad. 1. Rude. 2. Wrong. 3=Vague."),
            ("2. Twice:\n1. Rude.\n2. Wrong.\n\n3. Vague.", "2=Twice: 1. Rude. 2. Wrong. 3=Vague."),
            ("Segment 5: Bad.\n1) Rude.\n2) Wrong.\nSegment 7: Vague.", "5=Bad. 1) Rude. 2) Wrong. 7=Vague."),
            ("3. It errs.\n3. Not deficient.\n5. Vague.", "5=Vague. ?"),
        ],
    );
}

#[test]
fn a_cut_off_reply_flags_only_what_it_clearly_says() {
    check(
        |text| labeling_all(text, 3, Ending::CutOff, &BTreeSet::new()),
        &[
            ("1. No, vague.\n2. Yes\n3. Yes\n", "1=vague. ?"),
            ("1. No, vague.\n2. No", "1=vague. ?"),
            ("1. No, vague.\n2. No iss", "1=vague. ?"),
            ("1. No, vague.\n2. No, the pap", "1=vague. 2 ?"),
            (r#"1. No | Quote: "5 seeds" | It is th"#, "1<5 seeds> ?"),
            ("<think>1. No, vague.", "?"),
        ],
    );
    check(
        |text| select_deficient(text, 20, Ending::CutOff),
        &[
            ("3. Vague.\n1", "3=Vague. ?"),
            ("3, 5, 1", "3 5 ?"),
            ("3. Vague.\n12. This segment is not defi", "3=Vague. ?"),
            ("3. The reviewer overlooks the table on the sec", "3 ?"),
            (r#"{"deficient": [3, 1"#, "3 ?"),
            (r#"{"index": 3, "verdict": "fi"#, "?"),
            ("None.", "?"),
        ],
    );
    assert_eq!(brief(&select(r#"[{"index": 3, "reason": "Vague."}, {"index": 5, "reason": "It e"#, 9)), "3=Vague. ?");
    assert_eq!(brief(&select_deficient("", 9, Ending::Refused)), "?");
}

/// A parser that is quadratic in any of these would not finish.
#[test]
fn long_repetitions_are_read() {
    for piece in [
        "1. No, a\n",
        "1, ",
        "[",
        "\"",
        ". ",
        "\n",
        "1. Yes 2. ",
        "a: ",
        "|",
        "- ",
        "Deficient\n",
        " 1. a\n",
        "| Quote: \"",
    ] {
        let text = format!("1. {}", piece.repeat(40_000 / piece.len()));
        assert!(all(&text, 50).flags.len() <= 1 && select(&text, 50).flags.len() <= 1, "{piece}");
    }
}

const NUMBERS: [&str; 9] =
    ["@. ", "@) ", "[@]. ", "[@] ", "**@.** ", "- @: ", "Segment @: ", "**Segment @** - ", "### Segment @\n"];
const VERDICTS: [(&str, &str); 7] = [
    ("Yes", "No, @"),
    ("[Yes]", "[No][@]"),
    ("**Yes**", "**No** - @"),
    ("yes.", "no. @"),
    ("Reliable", "Deficient: @"),
    ("\"No, it is new.\" Yes", "\"Yes, it is old.\" No: @"),
    ("Verdict: Yes", "Verdict: No\nReason: @"),
];
const FRAMES: [&str; 4] =
    ["@", "Here is my answer:\n\n@\n\nI hope this helps!", "```\n@\n```", "<think>1. No, x</think>@"];

fn reasons() -> impl Strategy<Value = Vec<Option<String>>> {
    let reason = "(No proof|The claim|Table 2|Yesterday's run|Naïve use)( of| 3| \\[4\\]| \\(5\\)| \"six\"| is 7\\.5| no| yes){0,4} errs\\.";
    prop::collection::vec(prop::option::weighted(0.3, reason), 1..14)
}

fn reading_of(reasons: &[Option<String>]) -> Reading {
    let flags = reasons.iter().cloned().enumerate().filter(|(_, reason)| reason.is_some());
    Reading {
        flags: flags.map(|(position, reason)| (position, Flag { reason, quotation: None })).collect(),
        answered: true,
    }
}

fn render(reasons: &[Option<String>], number: &str, (fine, deficient): (&str, &str), gap: &str) -> String {
    let entries = reasons.iter().zip(1..).filter(|(reason, _)| reason.is_some() || !fine.is_empty());
    let entry = |(reason, index): (&Option<String>, usize)| {
        number.replace('@', &index.to_string())
            + &reason.as_ref().map_or(fine.into(), |reason| deficient.replace('@', reason))
    };
    entries.map(entry).collect::<Vec<_>>().join(gap)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn rendered_verdicts_read_back(
        reasons in reasons(),
        number in prop::sample::select(&NUMBERS[..]),
        verdicts in prop::sample::select(&VERDICTS[..]),
        gap in prop::sample::select(&["\n", "\n\n", "\r\n"][..]),
        frame in prop::sample::select(&FRAMES[..]),
    ) {
        let text = frame.replace('@', &render(&reasons, number, verdicts, gap));
        prop_assert_eq!(all(&text, reasons.len()), reading_of(&reasons), "{}", text);
        let list = Some(render(&reasons, number, ("", "@"), gap)).filter(|list| !list.is_empty());
        let text = frame.replace('@', list.as_deref().unwrap_or("None"));
        prop_assert_eq!(select(&text, reasons.len()), reading_of(&reasons), "{}", text);
    }

    #[test]
    fn verdicts_in_json_read_back(reasons in reasons(), frame in prop::sample::select(&FRAMES[..])) {
        let item = |(reason, index): (&Option<String>, usize)| json!({"index": index, "reliable": reason.is_none(), "reason": reason});
        let text = frame.replace('@', &format!("{:#}", reasons.iter().zip(1..).map(item).collect::<serde_json::Value>()));
        prop_assert_eq!(all(&text, reasons.len()), reading_of(&reasons));
        prop_assert_eq!(select(&text, reasons.len()), reading_of(&reasons));
    }

    #[test]
    fn a_reply_cut_anywhere_flags_nothing_new(
        reasons in reasons(),
        number in prop::sample::select(&NUMBERS[..]),
        verdicts in prop::sample::select(&VERDICTS[..]),
        cut in any::<prop::sample::Index>(),
    ) {
        let text = render(&reasons, number, verdicts, "\n");
        let text = &text[..text.floor_char_boundary(cut.index(text.len()))];
        let reading = labeling_all(text, reasons.len(), Ending::CutOff, &BTreeSet::new());
        prop_assert!(!reading.answered && reading.flags.keys().all(|&position| reasons[position].is_some()), "{}", text);
    }

    #[test]
    fn noise_flags_only_segments_that_exist(
        text in r#"([0-9]{1,2}|Yes|No|Segment |Quote:|Verdict:|Deficient|reason|[\n\n .,:|*"“”'\[\]{}()–-]|\PC){0,60}"#,
        segments in 0..12usize,
        ending in prop::sample::select(&[Ending::Finished, Ending::CutOff][..]),
    ) {
        for reading in [labeling_all(&text, segments, ending, &BTreeSet::new()), select_deficient(&text, segments, ending)] {
            prop_assert!(reading.flags.keys().all(|&position| position < segments));
        }
    }
}

#[test]
fn a_quoted_segment_outweighs_the_number_of_a_list() {
    let segments =
        ["It is about gizmos.", "Claim two is weak.", "Said twice, alas.", "Claim four is odd.", "Said twice, alas."];
    let flagged = |text: &str| {
        let reading = select_deficient(&renumbered(text, &segments), segments.len(), Ending::Finished);
        Vec::from_iter(reading.flags.into_keys())
    };
    assert_eq!(flagged("1. \"Claim two is weak.\" - it is there\n2. **“claim four is odd”**: it is not"), [1, 3]);
    assert_eq!(flagged("5. \"Said twice, alas.\" - repeated\n2. \"Table 2 has the result\" says the paper"), [1, 4]);
    assert_eq!(
        flagged("1. Fine.\n2. It is there\n3. This sentence is acceptable.\n4. Not acceptable: rude\n5. N/A"),
        [1, 3]
    );
}
