//! The command line. Each command has a module of its name, and they share these:
//!
//! | Module | Holds |
//! |---|---|
//! | `connection` | the kubeconfig, proxies and credentials, and the flags that choose a cluster |
//! | `failure` | how an error is shown, and the exit codes |
//! | `global_flags` | the flags that may stand before the command |
//! | `invocation` | the name that the program was called by |
//! | `manifest` | reading YAML and JSON files |
//! | `output` | tables, formats and escaping |
//! | `resources` | resource names as kubectl takes them |

mod completions;
mod connection;
mod crd;
mod doctor;
mod failure;
mod fights;
mod global_flags;
mod hand_back;
mod inspect;
mod invocation;
mod manifest;
mod output;
mod rbac;
#[cfg(test)]
mod reference;
mod report;
mod resources;
mod serve;
mod suggest;
mod sweep;

use std::process::ExitCode;

use anyhow::Context as _;
use clap::{FromArgMatches as _, Parser, Subcommand};

/// The exit code of a command that ran and found a conflict, a failing check or a fight.
const FINDING: u8 = 1;
/// The exit code of a command that could not run. clap uses the same for a bad flag.
const COULD_NOT_RUN: u8 = 2;

/// Turn needless Kubernetes 409 Conflicts into successful writes
#[derive(Parser)]
#[command(
    name = "deconflict",
    version = crate::VERSION,
    max_term_width = 100,
    after_help = "\
These flags of the commands may also stand before them:
  --kubeconfig, --context, -n, -A, -o, --deconflict-namespace

Exit codes:
  0  Fine
  1  A finding: a conflict, a failing check or a fight
  2  Could not run: a bad flag or file, no answer from the cluster, or something that it could not read

Example:
  deconflict suggest --audit-log audit.log"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// The help of each command is on its `Args`; a doc comment here would replace it.
#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Args>),
    Crd(crd::Args),
    Rbac(rbac::Args),
    Inspect(Box<inspect::Args>),
    Doctor(doctor::Args),
    Suggest(suggest::Args),
    Report(report::Args),
    Sweep(sweep::Args),
    Fights(fights::Args),
    Completions(completions::Args),
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(args) => serve::run(*args).await,
            Self::Crd(args) => crd::run(args).await,
            Self::Rbac(args) => rbac::run(args).await,
            Self::Inspect(args) => inspect::run(*args).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Suggest(args) => suggest::run(args).await,
            Self::Report(args) => report::run(args).await,
            Self::Sweep(args) => sweep::run(args).await,
            Self::Fights(args) => fights::run(args).await,
            Self::Completions(args) => completions::run(&args),
        }
    }
}

/// Runs the `deconflict` command with the arguments of this process.
///
/// The exit code is 0 when all is fine, 1 for a finding (a conflict, a failing check or a fight)
/// and 2 when the command could not run, which one sentence on standard error explains.
pub fn run() -> ExitCode {
    let definition = invocation::definition();
    let arguments = global_flags::after_command(std::env::args_os().collect(), &definition);
    let parsed = Cli::from_arg_matches(&definition.get_matches_from(arguments));
    execute(parsed.unwrap_or_else(|error| error.exit()).command).unwrap_or_else(|error| {
        output::error(failure::sentence(error.as_ref()));
        ExitCode::from(COULD_NOT_RUN)
    })
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    // This fails only when the embedding program chose a provider first, and that one will do.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is what kube uses"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Runtime::new().context("cannot start the async runtime")?;
    let outcome = runtime.block_on(command.run());
    // Dropping the runtime would wait for a name lookup that the command has given up on.
    runtime.shutdown_background();
    outcome
}

/// The exit code of a command that ran to its end.
fn exit_code(has_finding: bool) -> ExitCode {
    if has_finding {
        ExitCode::from(FINDING)
    } else {
        ExitCode::SUCCESS
    }
}
