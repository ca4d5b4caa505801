//! The manual names what the code has, and no route that it lacks.

use std::collections::BTreeSet;

use crate::kit::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/docs/{name}")).unwrap()
}

#[track_caller]
fn assert_named<'a>(page_name: &str, names: impl Iterator<Item = &'a str>) {
    let (page, names): (_, Vec<_>) = (page(page_name), names.collect());
    let missing: Vec<_> =
        names.iter().filter(|name| !page.contains(&format!("`{name}`"))).collect();
    assert!(names.len() > 3 && missing.is_empty(), "docs/{page_name} lacks {missing:?}");
}

#[test]
fn every_setting_event_and_frame_is_in_the_manual() {
    let config = json!(consort_protocol::Config::default());
    assert_named(
        "settings.md",
        [&config, &config["limits"]]
            .into_iter()
            .flat_map(|keys| keys.as_object().unwrap().keys().map(String::as_str)),
    );
    let document = json!(consort_api::openapi());
    for schema in ["Event", "ClientFrame"] {
        let kinds = document["components"]["schemas"][schema]["oneOf"].as_array().unwrap().iter();
        let parts =
            kinds.map(|kind| kind["allOf"].as_array().map_or(kind, |parts| parts.last().unwrap()));
        assert_named("api.md", parts.map(|part| text(&part["properties"]["type"]["enum"][0])));
    }
}

#[test]
fn every_route_in_the_manual_exists() {
    // A parameter's name is the writer's to choose.
    let shape = |path: &str| {
        path.split('/')
            .map(|part| if part.starts_with('{') { "{}" } else { part })
            .collect::<Vec<_>>()
            .join("/")
    };
    let routes: BTreeSet<String> =
        consort_api::openapi().paths.paths.keys().map(|path| shape(path)).collect();
    let pages = std::fs::read_dir(format!("{ROOT}/docs"))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let manual: String =
        pages.filter(|name| name.ends_with(".md")).map(|name| page(&name)).collect();
    let paths = manual.match_indices("/api/").filter(|(at, _)| !manual[..*at].ends_with("crates"));
    let named: BTreeSet<String> = paths
        .map(|(at, _)| {
            shape(
                manual[at..]
                    .split(|c: char| c.is_whitespace() || "`?\")".contains(c))
                    .next()
                    .unwrap(),
            )
        })
        .collect();
    assert!(named.len() > 20);
    assert_eq!(named.difference(&routes).collect::<Vec<_>>(), Vec::<&String>::new());
}
