//! The `consort` command.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use consort::local::{ServeOptions, serve};
use consort_protocol::Problem;

/// A private AI assistant. With no command, it serves on this machine.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: ServeOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Runs Consort on this machine.
    Serve(ServeOptions),
    /// Prints the OpenAPI document.
    Openapi,
}

fn main() -> ExitCode {
    consort_extract::child::serve();
    consort_sandbox::serve();
    run()
}

#[tokio::main]
async fn run() -> ExitCode {
    let arguments = Arguments::parse();
    let done = match arguments.command.unwrap_or(Command::Serve(arguments.serve)) {
        Command::Serve(options) => serve(options).await,
        Command::Openapi => consort_api::openapi()
            .to_pretty_json()
            .map(|json| println!("{json}"))
            .map_err(Into::into),
    };
    let Err(error) = done else { return ExitCode::SUCCESS };
    eprintln!("consort: {error:#}");
    error
        .downcast_ref::<Problem>()
        .and_then(|problem| problem.fix.as_ref())
        .inspect(|fix| eprintln!("{fix}"));
    ExitCode::FAILURE
}
