//! Cuts a review into the segments that are labelled: sentences, headings and points.
//!
//! Blank lines part paragraphs. Within one, `lines` says which line breaks end a segment, `stops` which punctuation
//! does, and `spans` where neither may.

mod lines;
mod spans;
mod stops;

use std::ops::Range;

use spans::Spans;

/// Trimmed slices of the text, in order. Only white space is left out.
pub fn split(text: &str) -> Vec<&str> {
    let mut cuts = Vec::new();
    for block in lines::blocks(text) {
        cuts.push(block.range.start);
        if !block.code {
            cut_paragraph(&text[block.range.clone()], |at| cuts.push(block.range.start + at));
        }
    }
    cuts.push(text.len());

    // A rule or a stray mark is nothing to label, so it stays with its neighbour.
    let mut segments: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for end in cuts {
        if text[start..end].contains(char::is_alphanumeric) {
            segments.push(segments.last().map_or(0, |last| last.end)..end);
        } else if let Some(last) = segments.last_mut() {
            last.end = end;
        }
        start = end;
    }
    if segments.is_empty() && !text.trim().is_empty() {
        segments.push(0..text.len());
    }
    segments.into_iter().map(|range| text[range].trim()).collect()
}

/// Calls `cut` with each place where a segment starts, in order.
fn cut_paragraph(text: &str, mut cut: impl FnMut(usize)) {
    let mut verbatim = Spans::verbatim(text);
    let mut start = 0;
    let mut finish = |run: Range<usize>| {
        cut(run.start);
        let text = &text[run.clone()];
        if !lines::is_whole(text) {
            stops::ends(text).into_iter().for_each(|at| cut(run.start + at));
        }
    };
    for at in lines::breaks(text) {
        if !verbatim.cover(at) {
            finish(start..at);
            start = at;
        }
    }
    finish(start..text.len());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each text has "¦" where a segment starts.
    fn check(texts: &[&str]) {
        for marked in texts {
            let text = marked.replace('¦', "");
            let wanted: Vec<_> = marked.split('¦').map(str::trim).collect();
            assert_eq!(split(&text), wanted);
            let windows = text.replace('\n', "\r\n");
            assert_eq!(split(&windows).join("¦").replace('\r', ""), wanted.join("¦"));
        }
    }

    #[test]
    fn abbreviations_and_numbers_end_no_sentence() {
        check(&[
            "Eq. 3 is convex w.r.t. X, cf. Sec. 4.2 and App. B. ¦Results differ by 0.5. ¦Why?",
            "Roe et al. (2020) use i.i.d. data, e.g. MNIST. ¦Compare with Roe et al. ¦They do better.",
            "It grows E. coli, yeast, etc. in a dish. ¦Ask Dr. J. Doe. ¦Try cats, dogs, etc. ¦Results may vary.",
            "The answer is no. ¦Run No. 3 failed (twice, etc.). ¦2 runs remain.",
            "It is known.[3] ¦It is old. [4]\n¦- It is slow. (Table 2)",
        ]);
    }

    #[test]
    fn sentences_may_be_typed_carelessly() {
        check(&[
            "the proof is short. ¦is it right? ¦i doubt it!! ¦so... maybe not.",
            "The bound is loose.¦The class torch.Tensor is fine. ¦See https://example.org/a.b?c=1. ¦Thanks",
        ]);
    }

    #[test]
    fn formulas_code_and_quotations_stay_whole() {
        check(&[
            "Is $n! \\cdot x. Y$ right? ¦It costs $5. ¦Ours costs $6.",
            "The loss\n$$\na = b.\n+ c\n$$\nis odd. ¦Call `fit(). Then` once.",
            "Run this:\n¦```\nx = 1. Y = 2\n\n- z\n```\n¦It fails.",
            "```\nNever closed. ¦Still read.",
            "The claim \"It works. It is fast.\" is bold. ¦They ask \"why?\" and stop. ¦He said \"no.\" ¦Fine.",
            "The plot (is it new? It looks old) is small. ¦(Is it right? ¦I think so.)",
        ]);
    }

    #[test]
    fn headings_and_points_start_segments() {
        check(&[
            "## 1. Summary\n¦good work\n\n¦**Cons**\n¦- slow\n¦- big. ¦Very big\n  ¦* nested\n¦1. First\n¦(b) second",
            "Questions:\n¦why so slow?\n¦W1. The proof. ¦2. The data.\n¦**3. The code.** ¦It is missing.",
            "Typos\n¦page 3, first line of the text: teh -> the\n¦page 4: adn -> and",
            "Good.\n\n-----\n\n¦| a. B | c |\n|---|---|\n¦| 1 | 2 |\n¦> Quoted text\n\n¦Reply.",
        ]);
    }

    #[test]
    fn hard_wrapped_lines_are_joined() {
        check(&[
            "- The method is compared with only one baseline, namely\n  Adam, and the gains that are listed in the large Table\n  \
             2. ¦The rest of the paper is clear and was a pleasure to\n  read.\n¦- Short point\n¦Another line",
        ]);
    }

    #[test]
    fn a_reference_is_one_segment() {
        check(&[
            "[1] Roe, J. and Doe, A. Deep ponds. In Proc. Ponds, 2020.\n¦[2] Shallow ponds. Pond Letters 2019.",
            "- Roe et al. Deep ponds. Pond Letters, 2020.\n¦- Roe et al. (2020) did this. ¦Cite it.",
        ]);
    }

    #[test]
    fn reads_other_scripts() {
        check(&[
            "方法很新。¦实验够吗？¦不够！",
            "Метод новый. ¦См. рис. 2.",
            "यह नया है। ¦यह अच्छा है।",
            "هل هذا جديد؟ ¦نعم.",
        ]);
    }

    #[test]
    fn long_runs_of_marks_are_no_trouble() {
        assert!(split(" \n").is_empty());
        for piece in ["(", ". ", "$", "`", "```\n", "\\begin{", "\"a. ", "e.g. ", "-\n", ") "] {
            assert!(!split(&piece.repeat(20_000)).is_empty());
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_character_is_lost(
            text in r#"(The|et al|Eq|é|語|。|```|\\begin\{|\\end\{|2020|[-.?!*_$`"()\[\]>|#:,1aB\\ \n\r]){0,60}"#
        ) {
            let segments = split(&text);
            let solid = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(solid(&segments.concat()), solid(&text));
            prop_assert!(segments.iter().all(|segment| !segment.is_empty() && segment.trim() == *segment));
        }
    }
}
