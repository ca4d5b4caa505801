use super::{Action, Definition, Parameter};

pub(super) const TOOL: Definition = Definition {
    name: "think",
    description: "Notes your reasoning before a hard step. It changes nothing.",
    parameters: &[Parameter {
        name: "thought",
        description: "What you have worked out.",
        default: None,
    }],
    action: |_| Action::Reply("Noted."),
};
