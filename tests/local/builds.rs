//! What `sam build` needs from the manifest, since cargo-lambda's own defaults would break the functions.

const MANIFEST: &str = include_str!("../../Cargo.toml");

fn table(name: &str) -> Vec<&'static str> {
    let lines = MANIFEST.lines().skip_while(|line| *line != format!("[{name}]")).skip(1);
    lines.take_while(|line| !line.starts_with('[')).collect()
}

#[test]
fn a_panic_can_be_caught_in_a_release_build() {
    assert!(table("profile.release").contains(&r#"panic = "unwind""#));
}

#[test]
fn the_functions_are_built_for_the_templates_architecture_on_any_machine() {
    let lines = include_str!("../../template.yaml").lines().map(str::trim);
    let architectures: Vec<&str> =
        lines.filter(|line| line.starts_with("Architectures:")).collect();
    assert_eq!(architectures, ["Architectures: [x86_64]"]);
    assert!(table("workspace.metadata.lambda.build").contains(&"x86_64 = true"));
}
