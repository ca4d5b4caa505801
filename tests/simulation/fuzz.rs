//! Feeds mutated input to the parsers that Consort has of its own. None may panic or lose text.
//!
//! `cargo test` runs a fixed few. `CONSORT_FUZZ_SECONDS` runs each for that long from a new seed.

use std::io::{Cursor, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use consort_domain::citations::{CitationFilter, CitedText};
use consort_domain::plan::{Capabilities, Plan, Specialist};
use consort_domain::{chunk, frame};
use consort_protocol::Agent;
use consort_protocol::{ClientFrame, Event, ServerEvent, Source};
use fastrand::Rng;

use crate::kit::*;

const PIECES: &[&str] = &[
    "[",
    "]",
    "[1]",
    "`",
    "```",
    "\n",
    "\r\n",
    "\n\n",
    "\"",
    ",",
    ";",
    "\t",
    "{",
    "}",
    "<",
    ">",
    "</",
    "\\",
    "\0",
    "é",
    "好",
    "\u{200d}",
    "😀",
    "-1",
    "0",
    "4294967295",
    "18446744073709551615",
    "1e999",
    "null",
    "&#0;",
    "    ",
    "# ",
    "|",
    "(",
    ")",
    "\u{feff}",
    "XFD1048576",
];

fn mutated(rng: &mut Rng, seed: &[u8]) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..rng.usize(1..6) {
        let from = rng.usize(..=bytes.len());
        let to = (from + rng.usize(..40)).min(bytes.len());
        let piece = rng.choice(PIECES).unwrap().as_bytes();
        let number = (from..bytes.len()).find(|at| bytes[*at].is_ascii_digit());
        let (range, new) = match (rng.u8(..6), number) {
            (0, _) => (from..to, Vec::new()),
            (1, _) => (from..from, bytes[from..to].repeat(rng.usize(1..200))),
            (2, _) => (from..(from + 1).min(to), vec![rng.u8(..)]),
            (3, _) => (
                from..from,
                seed[rng.usize(..seed.len())..].iter().take(rng.usize(..200)).copied().collect(),
            ),
            (4, Some(at)) => (at..at + 1, piece.to_vec()),
            _ => (from..from, piece.to_vec()),
        };
        bytes.splice(range, new);
    }
    bytes
}

/// Damage to an archive's own bytes would seldom get past its checksums.
fn with_a_part_mutated(rng: &mut Rng, file: &[u8]) -> Vec<u8> {
    let (mut archive, mut out) = (
        zip::ZipArchive::new(Cursor::new(file)).unwrap(),
        zip::ZipWriter::new(Cursor::new(Vec::new())),
    );
    let chosen = rng.usize(..archive.len());
    for at in 0..archive.len() {
        let (mut part, mut bytes) = (archive.by_index(at).unwrap(), Vec::new());
        part.read_to_end(&mut bytes).unwrap();
        out.start_file(
            part.name().unwrap(),
            zip::write::SimpleFileOptions::default()
                .compression_method(zip::CompressionMethod::Stored),
        )
        .unwrap();
        out.write_all(&if at == chosen && !bytes.is_empty() {
            mutated(rng, &bytes)
        } else {
            bytes
        })
        .unwrap();
    }
    out.finish().unwrap().into_inner()
}

fn fuzz(name: &str, mut case: impl FnMut(&mut Rng)) {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let time = setting("CONSORT_FUZZ_SECONDS").map(Duration::from_secs);
    let (first, started, mut failed) = (
        setting("CONSORT_FUZZ_SEED").or(time.map(|_| fastrand::u64(..1 << 60))).unwrap_or(0),
        Instant::now(),
        Vec::new(),
    );
    let mut tried = 0;
    while failed.len() < 5 && time.map_or(tried < 200, |time| started.elapsed() < time) {
        failed.extend(
            catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(first + tried))))
                .is_err()
                .then_some(first + tried),
        );
        tried += 1;
    }
    println!("{name}: {tried} inputs");
    assert!(failed.is_empty(), "replay with CONSORT_FUZZ_SEED set to one of {failed:?}");
}

fn text_from(rng: &mut Rng, seed: &str) -> String {
    String::from_utf8_lossy(&mutated(rng, seed.as_bytes())).into_owned()
}

#[test]
fn frames() {
    let seed = r#"{"type": "chat", "text": "Why?", "mode": "deep", "attachments": ["a"], "webSearch": true, "after": 12}"#;
    fuzz("frames", |rng| {
        let text = text_from(rng, seed);
        let _ = serde_json::from_str::<ClientFrame>(&text);
        let long = text.repeat(rng.usize(..40));
        let tokens: Vec<Event> = frame::tokens(&long.as_str().into());
        let mut sent = Default::default();
        tokens.iter().for_each(|token| frame::apply(&mut sent, token));
        assert_eq!(sent.text, long);
        for event in tokens.into_iter().chain([Event::Notice { message: long }]) {
            assert!(
                serde_json::to_vec(&frame::fit(ServerEvent::from(event))).unwrap().len()
                    <= frame::FRAME_BYTES
            );
        }
    });
}

#[test]
fn plans() {
    let seed = r#"{"rationale": "r", "subtasks": [{"id": "1", "agent": "research", "input": "x", "queries": ["q"]},
        {"id": "2", "agent": "code", "input": "y", "dependsOn": ["1", "3"]}, {"id": "3", "agent": "rag", "input": "z", "dependsOn": ["1"], "read": ["f"]}]}"#;
    fuzz("plans", |rng| {
        let specialists = [Agent::RESEARCH, Agent::RAG, Agent::CODE].map(|agent| Specialist {
            agent,
            searches: false,
            unavailable: (rng.u8(..8) == 0).then_some("no"),
        });
        let capabilities = Capabilities { specialists: specialists.into(), max_subtasks: 4 };
        let Ok(written) = serde_json::from_str(&text_from(rng, seed)) else { return };
        let Ok(plan) = Plan::check(written, &capabilities) else { return };
        for (at, task) in plan.subtasks.iter().enumerate() {
            assert!(
                task.depends_on
                    .iter()
                    .all(|id| plan.subtasks[..at].iter().any(|earlier| earlier.id == *id))
            );
        }
    });
}

#[test]
fn citations() {
    let shown = [1, 2].map(|n| Source { n, ..Source::default() });
    fuzz("citations", |rng| {
        let text = text_from(
            rng,
            "So [cite:1][cite:7], [cite:2, 9] [1]. And `a[3]` [link](x) [1-2].\n\n```\nb[4]\n```\n\n    c[5]\n[",
        );
        let mut filter = CitationFilter::new(&shown);
        let mut streamed = CitedText::default();
        for piece in consort_domain::text::pieces(&text, rng.usize(4..30)) {
            streamed.append(&filter.push(piece));
        }
        streamed.append(&filter.finish());
        assert_eq!(streamed, CitationFilter::new(&shown).apply(&text));
        for source in streamed.cited(&shown) {
            let marker = format!("[{}]", source.n);
            let at =
                |offset: &usize| streamed.text.chars().skip(*offset).take(3).collect::<String>();
            assert!(source.cited_at.iter().all(|offset| at(offset) == marker));
        }
    });
}

#[test]
fn chunks() {
    let seed =
        "# Title\n\nOne sentence. Pi is 3.14159, e.g. here.\n\n第一句。第二句没有空格\n".repeat(30);
    fuzz("chunks", |rng| {
        let (text, mut end) = (text_from(rng, &seed), 0);
        for (start, piece) in chunk::split(&text) {
            assert!(
                text[start..].starts_with(piece) && text[end.min(start)..start].trim().is_empty()
            );
            end = start + piece.len();
        }
        assert_eq!(text[end..].trim(), "");
    });
}

/// `CONSORT_FUZZ_FILES` names a folder of further files to start from.
#[test]
fn readers() {
    let mut seeds: Vec<(String, Vec<u8>)> = [
        ("a.csv", "Report 2027\n\nname;amount\n\"x;\ny\";1,5\nz;2\n"),
        ("a.json", r#"{"a": [{"b": 1, "c": [null, "é"]}, {"b": 2.5e3}], "d": {}}"#),
        ("a.md", "Title\n=====\n\n## Part\n\n```\n# no\n```\n| a | b |\n|---|---|\n| 1 | 2 |\n"),
        ("a.html", "<h1>T</h1><table><tr><th colspan=2>a<tr><td rowspan=2>1<td>2<tr><td>3</table><ol start=3><li>x</ol><pre>y</pre>"),
    ]
    .map(|(name, text)| (name.to_owned(), text.into()))
    .into();
    seeds.push((
        "a.pdf".to_owned(),
        pdf(&[
            "BT /F1 12 Tf 72 700 Td (One) Tj 200 0 Td (Two) Tj 0 -14 Td (Three) Tj ET".to_owned()
        ]),
    ));
    let more = std::env::var("CONSORT_FUZZ_FILES")
        .into_iter()
        .flat_map(|folder| walkdir::WalkDir::new(folder).into_iter().flatten());
    let more = more.filter(|file| {
        file.path().is_file() && (1..100_000).contains(&file.metadata().unwrap().len())
    });
    seeds.extend(more.map(|file| {
        (file.file_name().to_string_lossy().into_owned(), std::fs::read(file.path()).unwrap())
    }));
    seeds.sort();
    fuzz("readers", |rng| {
        let (name, seed) = rng.choice(&seeds).unwrap();
        let bytes = if seed.starts_with(b"PK") {
            with_a_part_mutated(rng, seed)
        } else {
            mutated(rng, seed)
        };
        if let Ok((text, outline)) = consort_extract::extract(name, &bytes) {
            let passages = chunk::passages(&text, &outline.sections);
            assert!(!passages.is_empty() || text.trim().is_empty(), "{name}");
        }
    });
}
