use super::{Action, Definition, Parameter};

pub(super) const TOOL: Definition = Definition {
    name: "read_file",
    description: "Gives the text of a file.",
    parameters: &[Parameter { name: "path", description: "From /workspace.", default: None }],
    action: |values| Action::run(r#"cat -- "$1""#, values),
};
