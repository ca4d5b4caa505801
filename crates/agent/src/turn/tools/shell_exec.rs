use super::{Action, Definition, Parameter};

pub(super) const TOOL: Definition = Definition {
    name: "shell_exec",
    description: "Runs a bash command in /workspace, and gives what it printed.",
    parameters: &[Parameter {
        name: "command",
        description: "One or more lines of bash.",
        default: None,
    }],
    action: |values| Action::run(&values[0], Vec::new()),
};
