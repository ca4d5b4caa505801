//! The code agent's tools. To add one, write a file like those beside this and list it in [`ALL`].

mod list_directory;
mod read_file;
mod search_files;
mod shell_exec;
mod think;
mod write_file;

use anyhow::Result;
use consort_models::{Tool, ToolCall};
use serde_json::{Map, Value, json};

const ALL: [Definition; 6] = [
    shell_exec::TOOL,
    read_file::TOOL,
    write_file::TOOL,
    search_files::TOOL,
    list_directory::TOOL,
    think::TOOL,
];

/// A tool is a script for the sandbox, so none can reach anything that the shell cannot.
struct Definition {
    name: &'static str,
    description: &'static str,
    parameters: &'static [Parameter],
    /// Takes the parameters' values in order.
    action: fn(Vec<String>) -> Action,
}

struct Parameter {
    name: &'static str,
    description: &'static str,
    /// What it is when the model leaves it out. With none, it is required.
    default: Option<&'static str>,
}

pub(super) enum Action {
    /// The script gets `arguments` as `$1`, `$2` and so on, and `input` on its standard input.
    Run {
        script: String,
        arguments: Vec<String>,
        input: String,
    },
    Reply(&'static str),
}

impl Action {
    fn run(script: &str, arguments: Vec<String>) -> Self {
        Self::Run { script: script.to_owned(), arguments, input: String::new() }
    }
}

pub(super) fn declarations() -> Vec<Tool> {
    let declare = |tool: &Definition| {
        let property = |parameter: &Parameter| {
            (
                parameter.name.to_owned(),
                json!({"type": "string", "description": parameter.description}),
            )
        };
        let properties: Map<String, Value> = tool.parameters.iter().map(property).collect();
        let required: Vec<&str> = tool
            .parameters
            .iter()
            .filter(|parameter| parameter.default.is_none())
            .map(|parameter| parameter.name)
            .collect();
        Tool {
            name: tool.name,
            description: tool.description,
            schema: json!({"type": "object", "properties": properties, "required": required}),
        }
    };
    ALL.iter().map(declare).collect()
}

/// What `call` asks for, or what the model is told is wrong with it.
pub(super) fn action(call: &ToolCall) -> Result<Action, String> {
    let tool = ALL
        .iter()
        .find(|tool| tool.name == call.name)
        .ok_or_else(|| format!("There is no tool {}.", call.name))?;
    let given: Map<String, Value> = serde_json::from_str(if call.arguments.is_empty() {
        "{}"
    } else {
        &call.arguments
    })
    .map_err(|_| {
        "The arguments are not a whole JSON object. If they were cut off, write less at once."
            .to_owned()
    })?;
    let value = |parameter: &Parameter| {
        let value = given.get(parameter.name).and_then(Value::as_str).or(parameter.default);
        value
            .map(str::to_owned)
            .ok_or_else(|| format!("{} needs {}, as a string.", tool.name, parameter.name))
    };
    Ok((tool.action)(tool.parameters.iter().map(value).collect::<Result<_, _>>()?))
}
