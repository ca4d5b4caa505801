//! What each crate may depend on, as docs/architecture.md states it.

use std::collections::BTreeSet;
use std::process::Command;

/// Each may use only those before it.
const LAYERS: [&str; 14] = [
    "consort-protocol",
    "consort-domain",
    "consort-site",
    "consort-store",
    "consort-tools",
    "consort-models",
    "consort-search",
    "consort-migrations",
    "consort-extract",
    "consort-sandbox",
    "consort-agents",
    "consort-api",
    "consort-functions",
    "consort",
];

/// The crates that `package` links, down to `depth`.
fn dependencies(package: &str, depth: usize) -> BTreeSet<String> {
    let arguments =
        format!("tree --offline --edges normal --prefix none --depth {depth} --package {package}");
    let tree = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));
    String::from_utf8(tree.stdout)
        .unwrap()
        .lines()
        .skip(1)
        .filter_map(|line| Some(line.split_once(' ')?.0.to_owned()))
        .collect()
}

#[track_caller]
fn assert_none(package: &str, depth: usize, barred: impl Fn(&str) -> bool) {
    let found = dependencies(package, depth);
    assert!(!found.is_empty());
    assert_eq!(
        found.iter().filter(|name| barred(name)).collect::<Vec<_>>(),
        Vec::<&String>::new(),
        "in {package}"
    );
}

#[test]
fn a_crate_uses_only_the_layers_below_it() {
    for (at, package) in LAYERS.iter().enumerate() {
        assert_none(package, 1, |name| {
            name.starts_with("consort") && !LAYERS[..at].contains(&name)
        });
    }
}

#[test]
fn decisions_and_wire_types_can_do_no_io() {
    assert_none("consort-domain", 99, |name| {
        name.starts_with("aws") || ["tokio", "reqwest", "hyper", "mio"].contains(&name)
    });
}

#[test]
fn aws_types_stay_in_adapters() {
    for package in ["consort-search", "consort-agents", "consort-api"] {
        assert_none(package, 1, |name| {
            name.starts_with("aws") || ["opensearch", "serde_dynamo"].contains(&name)
        });
    }
}

#[test]
fn no_function_links_the_local_database_or_embedder() {
    assert_none("consort-functions", 99, |name| {
        ["dynoxide-rs", "rusqlite", "rten", "tokenizers"].contains(&name)
    });
}
