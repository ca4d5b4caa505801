use super::{Action, Definition, Parameter};

pub(super) const TOOL: Definition = Definition {
    name: "search_files",
    description: "Finds the lines that match a pattern, in a file or in every file under a folder.",
    parameters: &[
        Parameter {
            name: "pattern",
            description: "An extended regular expression.",
            default: None,
        },
        Parameter {
            name: "path",
            description: "From /workspace, which is the default.",
            default: Some("."),
        },
    ],
    action: |values| {
        Action::run(
            r#"grep -rnE -e "$1" -- "$2" || { [ $? = 1 ] && echo "No line matches."; }"#,
            values,
        )
    },
};
