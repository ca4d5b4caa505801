use proptest::prelude::*;

use super::*;

fn shown() -> Vec<Source> {
    [1, 2, 3].map(|n| Source { n, ..Source::default() }).into()
}

/// What a reader is left with, where `<n>` stands for a citation.
fn drawn(written: &str) -> String {
    let answer = CitationFilter::new(&shown()).apply(written);
    CitedText::of(&answer.text, &answer.cited(&shown())).rewrite(|n| format!("<{n}>"))
}

#[test]
fn a_marker_is_a_citation_anywhere_if_its_passage_was_shown() {
    for (written, expected) in [
        ("Yes [cite:1][cite:9], and argv[cite:2](so).", "Yes <1>, and argv<2>(so)."),
        ("Both [cite: 1, 2] and [cite:2, cite:3] hold", "Both <1><2> and <2><3> hold"),
        ("好😀[[cite:1]] [cite:x] [cite:]", "好😀[<1>] [cite:x] [cite:]"),
        ("```pip install x```\n# so [cite:2]", "```pip install x```\n# so <2>"),
        ("Press the ` key [cite:1].", "Press the ` key <1>."),
        ("Cut short [cite:1", "Cut short "),
    ] {
        assert_eq!(drawn(written), expected);
    }
}

#[test]
fn a_plain_bracket_counts_only_where_a_citation_would_stand() {
    for (written, expected) in [
        ("It is so [1]. It is too.[2] And [1][9]", "It is so <1>. It is too.<2> And <1>[9]"),
        ("Red [1] and blue [2], [3].", "Red <1> and blue <2>, <3>."),
        ("在里昂[1]。 | Lyon [2] |", "在里昂<1>。 | Lyon <2> |"),
        ("The list [1] is short [cite:2]. So [3].", "The list [1] is short <2>. So [3]."),
    ] {
        assert_eq!(drawn(written), expected);
    }
}

#[test]
fn an_ordinary_bracket_is_neither_changed_nor_cited() {
    for written in [
        "Take m[1][2].",
        r#"{"ids": [1]} and {"ids": [7]}"#,
        r"\sqrt[3]{8}, \sqrt [3]{8} and $a [1]$",
        r"\( v \in [1] \) and \[ \sqrt [1] {x} \]",
        "On the interval [1, 2].",
        "Read argv[1], f(x)[2] and α[3].",
        "Set x = [1]\nor jq .[2]",
        "[1] comes first\n\\[2\\] and a link [3](https://example.com)",
        "So `a [1]`.\n```\nreturn [2]\n```",
    ] {
        assert_eq!(drawn(written), written);
    }
}

#[test]
fn an_answer_stored_without_places_gets_them_and_loses_only_citations_when_stripped() {
    let (content, mut sources) = ("Café argv[1] is it [1].", shown());
    locate(content, &mut sources);
    assert_eq!(sources[0].cited_at, [19]);
    assert_eq!(strip(content, &sources), "Café argv[1] is it .");

    let (content, mut sources) = ("It is 25 days[1]. Pay: [2] and \"so\"[3], `a[3]`.", shown());
    locate(content, &mut sources);
    assert_eq!(strip(content, &sources), "It is 25 days. Pay:  and \"so\", `a[3]`.");
}

const PROSE: &str = "(`|\\[|\\]|\\[1\\]|\\[9\\]|\\[1, 2\\]|\\[cit|[12, .~\n(a日😀\\\\]){0,6}";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn text_without_a_marker_is_never_changed(text in prop::collection::vec(prop_oneof![PROSE, "`{1,3}", ".{0,9}"], 0..20)) {
        let text = text.concat();
        prop_assume!(!text.contains("[cite:"));
        prop_assert_eq!(CitationFilter::new(&shown()).apply(&text).text, text);
    }

    #[test]
    fn only_markers_change_and_each_is_found_where_it_stood(parts in prop::collection::vec((PROSE, 1..6u32), 0..12)) {
        let written: String = parts.iter().map(|(prose, n)| format!("{prose}{}", marker(*n))).collect();
        let kept: String = parts.iter().map(|(prose, n)| if *n <= 3 { format!("{prose}<{n}>") } else { prose.clone() }).collect();
        let answer = CitationFilter::new(&shown()).apply(&written);
        prop_assert_eq!(answer.rewrite(|n| format!("<{n}>")), kept);

        let mut sent = CitedText::default();
        answer.pieces(5).for_each(|(piece, offsets)| sent.append(&CitedText::new(piece, offsets)));
        prop_assert_eq!(&sent, &answer);
        let stored = CitedText::of(&answer.text, &answer.cited(&shown()));
        prop_assert!(answer.citations.iter().all(|at| stored.citations.contains(at)));
    }

    #[test]
    fn the_split_of_a_stream_changes_nothing(pieces in prop::collection::vec(prop_oneof![PROSE, "\\[ci", "te:", "\\[cite:", "`"], 0..20)) {
        let (mut filter, mut streamed) = (CitationFilter::new(&shown()), CitedText::default());
        pieces.iter().for_each(|piece| streamed.append(&filter.push(piece)));
        streamed.append(&filter.finish());
        prop_assert_eq!(streamed, CitationFilter::new(&shown()).apply(&pieces.concat()));
    }
}
