use super::{Action, Definition, Parameter};

pub(super) const TOOL: Definition = Definition {
    name: "write_file",
    description: "Creates or replaces a file, and any folders above it.",
    parameters: &[
        Parameter { name: "path", description: "From /workspace.", default: None },
        Parameter { name: "content", description: "The file's whole text.", default: None },
    ],
    action: |mut values| Action::Run {
        script: r#"mkdir -p "$(dirname -- "$1")" && cat > "$1" && printf 'Wrote %s' "$1""#
            .to_owned(),
        input: values.remove(1),
        arguments: values,
    },
};
