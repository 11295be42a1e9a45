//! `deconflict sweep`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, bail, ensure};
use kube::Client;

use super::{
    connection::{ConnectionArgs, InstallationArgs},
    output::{self, OutputArgs, Table, counted},
    resources::{Resources, Unread, require_namespace},
};
use crate::{
    cli::manifest::read_registrations,
    cluster::{
        lookup::{self, Stored},
        sweep::pass::{Pass, Record, State},
    },
    engine::{ownership::Entry, registration::ENABLED_LABEL},
};

/// Run one pass of the ownership takeover, with no server installed
///
/// It takes fields away from the former managers of each registration that has ownership, by
/// patching managedFields and nothing else. Only a server parks the paths of yield and preserve. A
/// registration in Audit mode only reports. The exit code is 1 if an object could not be patched, and else 2 if something could not be read.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deconflict sweep -f registration.yaml --dry-run
  deconflict sweep -n ml -o yaml > replaced-entries.yaml
  deconflict sweep --hand-back --dry-run")]
pub(super) struct Args {
    /// The registrations to use: a file, a directory or `-`; may be repeated [default: the installed ones]
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,

    /// Give every parked field back to its owner instead, and remove the anchors too if deconflict has been removed
    #[arg(long, conflicts_with = "filename")]
    hand_back: bool,

    /// Report what would be replaced, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Sweep this namespace alone
    #[arg(short, long, value_name = "NAME", value_parser = super::connection::namespace_name)]
    namespace: Option<String>,

    /// Sweep everything that the registrations cover, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    installation: InstallationArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.hand_back {
        let client = args.connection.client().await?;
        let namespace = args.namespace.as_deref();
        return super::hand_back::run(&client, namespace, args.dry_run, args.output.format).await;
    }
    let files = Some(args.filename.as_slice()).filter(|files| !files.is_empty());
    let from_file = files.map(read_registrations).transpose()?;
    let client = args.connection.client().await?;
    let (mut registrations, unusable) = match from_file {
        Some(registrations) => (registrations, Vec::new()),
        None => installed(&client)
            .await
            .map(|it| (it.usable, it.unusable))?,
    };
    for (name, cause) in &unusable {
        output::warning(format_args!(
            "this release cannot read the registration {name}: {cause}"
        ));
    }
    registrations.retain(|registration| registration.spec.matters_to_sweep());
    registrations.sort_by(|a, b| a.name().cmp(b.name()));
    let owners = || {
        registrations
            .iter()
            .filter(|found| found.spec.ownership.is_some())
    };
    ensure!(
        owners().next().is_some(),
        "no registration has `ownership`, so there is nothing to take over"
    );

    let namespace = args.namespace.as_deref();
    require_namespace(&client, namespace).await?;
    let served = Resources::discover(&client).await?;
    let resources = served.select(&[], &["list", "patch"], namespace.is_none(), |resource| {
        owners().any(|found| found.spec.endpoints(resource).any(str::is_empty))
    })?;
    ensure!(
        !resources.is_empty(),
        "the registrations cover no resource in {}",
        super::resources::scope(namespace)
    );

    for registration in registrations.iter().filter(|found| found.spec.parks()) {
        let cause = registration.spec.unprotectable().map_or_else(
            || {
                "only a running server parks them, since only it can keep an apply from them"
                    .to_owned()
            },
            |cause| cause.to_string(),
        );
        output::warning(format_args!(
            "the paths of yield and preserve in {} are left alone: {cause}",
            registration.name()
        ));
    }
    let mut pass = Pass::new(
        &client,
        &registrations,
        &args.installation.deconflict_namespace,
        output::warning,
    );
    let (mut unread, mut tasks) = (Unread::default(), Vec::new());
    for resource in &resources {
        if let Err(error) = pass.survey(resource, namespace, &mut tasks).await {
            unread.add(resource, error.code(), &error);
        }
    }
    let is_whole =
        unread.finish(resources.len(), "list")? == resources.len() && unusable.is_empty();
    for name in &pass.not_opted_in {
        output::warning(format_args!(
            "the namespace {name} has objects to take over, but lacks the label {ENABLED_LABEL}=true"
        ));
    }
    output::progress(format_args!(
        "{} to take over.",
        counted(tasks.len() as u64, "object")
    ));

    let mut records = Vec::new();
    for task in tasks {
        records.extend(if args.dry_run {
            task.records(State::DryRun)
        } else {
            pass.settle(task).await
        });
    }
    match args.output.format {
        Some(format) => format.print(&records)?,
        None if records.is_empty() => {}
        None => output::print(table(&records))?,
    }
    ensure!(
        pass.has_failed || is_whole,
        "not everything could be read, so objects may have been missed"
    );
    Ok(super::exit_code(pass.has_failed))
}

async fn installed(client: &Client) -> anyhow::Result<Stored> {
    match lookup::stored(client).await {
        Err(error) if error.code() == Some(404) => {
            bail!("deconflict is not installed in this cluster; name a registration with -f")
        }
        listed => listed.context("cannot list the registrations"),
    }
}

fn table(records: &[Record]) -> Table {
    let mut table = Table::new(&["NAMESPACE", "OBJECT", "REGISTRATION", "ENTRIES", "RESULT"]);
    for record in records {
        let entries = record.entries.iter().map(Entry);
        let entries: Vec<_> = entries
            .map(|entry| format!("{} ({})", entry.manager(), entry.operation()))
            .collect();
        let entries = Some(entries.join(", ")).filter(|text| !text.is_empty());
        table.row(&[
            record.namespace.as_deref().unwrap_or("-"),
            &format!("{}/{}", record.resource, record.name),
            &record.registration,
            entries.as_deref().unwrap_or("<none: only anchored>"),
            &format!("{:?}", record.result),
        ]);
    }
    table
}
