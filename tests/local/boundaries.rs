//! What each crate may depend on, as docs/architecture.md states it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each may use only those before it.
const LAYERS: &str = "protocol domain site store io models search migrations extract sandbox \
    jobs runs knowledge chat identity agent tools app api functions";

/// What a crate may not know, although it lies below.
const BARRED: [(&str, &str); 6] = [
    ("jobs", "search extract sandbox"),
    ("runs", "search extract sandbox io"),
    ("knowledge", "runs"),
    ("identity", "runs knowledge chat search models"),
    ("agent", "identity"),
    ("api", "store search extract sandbox"),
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
    let layers: Vec<&str> = LAYERS.split_whitespace().collect();
    for (at, layer) in layers.iter().enumerate() {
        assert_none(&format!("consort-{layer}"), 1, |name| {
            name.strip_prefix("consort-").is_some_and(|name| !layers[..at].contains(&name))
        });
    }
}

#[test]
fn a_crate_knows_nothing_that_is_not_its_business() {
    for (package, barred) in BARRED {
        assert_none(&format!("consort-{package}"), 1, |name| {
            barred.split(' ').any(|barred| name == format!("consort-{barred}"))
        });
    }
    // A service's fields would lead round the missing dependency.
    let reaching: Vec<_> = sources("crates/api")
        .filter(|(_, code)| code.contains(".store"))
        .map(|(path, _)| path)
        .collect();
    assert_eq!(reaching, Vec::<PathBuf>::new());
}

#[test]
fn no_type_but_the_store_has_methods_in_more_than_five_files() {
    let mut files: BTreeMap<(PathBuf, String), BTreeSet<PathBuf>> = BTreeMap::new();
    for (path, code) in sources("crates") {
        let home = path.ancestors().find(|folder| folder.ends_with("src")).unwrap();
        for line in code.lines().filter(|line| line.starts_with("impl") && !line.contains(" for "))
        {
            let name = line.split(' ').nth(1).unwrap().split('<').next().unwrap();
            files.entry((home.into(), name.into())).or_default().insert(path.clone());
        }
    }
    files.retain(|_, files| files.len() > 5);
    assert_eq!(files.keys().map(|(_, name)| name).collect::<Vec<_>>(), ["Store"]);
}

fn sources(folder: &str) -> impl Iterator<Item = (PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    let paths = walkdir::WalkDir::new(root).into_iter().map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "rs"))
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

#[test]
fn decisions_and_wire_types_can_do_no_io() {
    assert_none("consort-domain", 99, |name| {
        name.starts_with("aws") || ["tokio", "reqwest", "hyper", "mio"].contains(&name)
    });
}

#[test]
fn aws_types_stay_in_adapters() {
    for package in "search jobs runs knowledge chat identity agent tools app api".split(' ') {
        assert_none(&format!("consort-{package}"), 1, |name| {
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
