use super::{Action, Definition, Parameter};

pub(super) const TOOL: Definition = Definition {
    name: "list_directory",
    description: "Lists the files in a folder, with their sizes.",
    parameters: &[Parameter {
        name: "path",
        description: "From /workspace, which is the default.",
        default: Some("."),
    }],
    action: |values| Action::run(r#"ls -la -- "$1""#, values),
};
