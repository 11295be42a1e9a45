//! `deconflict doctor`.

use std::fmt::Write as _;
use std::process::ExitCode;

use anyhow::{Context as _, ensure};

use super::{
    connection::{ConnectionArgs, NamespaceArgs, namespace_name},
    invocation::as_typed,
    output::{self, BAD, GOOD, NOTICE, OutputArgs, counted, safe},
    suggest::Sights,
};
use crate::diagnose::{
    doctor::{Case, Finding, Site, Status, examine, survey},
    inspect::user_with_implied_groups,
};

/// Check the installation, or find out why a client still gets a 409 on an object
///
/// It checks the definition, the server and its pods, the certificate, the webhook configuration,
/// the namespaces' labels, the registrations and the server's permissions. With an object it also
/// checks its owners, and the mutating policies and webhooks that run first. It prints a command
/// for each step that fails, and changes nothing. The exit code is 1 if a check fails, and else 2
/// if one could not be made.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deconflict doctor
  deconflict doctor deploy/web -n ml --as system:serviceaccount:ml:operator
  deconflict doctor clusterrole/viewer --as ci --field-manager lightkube")]
pub(super) struct Args {
    /// The object that the client writes [default: check the installation and every registration]
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name, requires = "user")]
    object: Option<(String, String)>,

    /// The user who writes that object; nobody is impersonated
    #[arg(long = "as", value_name = "USER", requires = "object", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    user: Option<String>,

    /// A group of that user; may be repeated
    #[arg(long = "as-group", value_name = "GROUP", requires = "object")]
    groups: Vec<String>,

    /// The subresource that is written, such as status or scale
    #[arg(long, value_name = "NAME", requires = "object")]
    subresource: Option<String>,

    /// The field manager that the client applies as [default: that of its registration]
    #[arg(long, value_name = "NAME", requires = "object")]
    field_manager: Option<String>,

    /// The service account that the server runs as [default: that of the installation]
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    namespace: NamespaceArgs,

    /// The namespace that deconflict runs in [default: that of the installation]
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    deconflict_namespace: Option<String>,

    #[command(flatten)]
    connection: ConnectionArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.connection.client().await?;
    let shell = args.connection.shell();
    let (namespace, account) = (
        args.deconflict_namespace.clone(),
        args.service_account.clone(),
    );
    let site = Site::find(&client, namespace, account, shell).await;
    let sights = Sights::new(client, site.account().0).await?;
    let (mut findings, next_step) = match &args.object {
        Some(object) => (
            examine_object(&args, object, &sights, &site).await?,
            "`deconflict inspect` explains the write itself",
        ),
        None => (
            survey(&sights.client, &site, sights.served.all()).await,
            "run `deconflict doctor KIND/NAME --as USER`",
        ),
    };
    for finding in &mut findings {
        finding.message = as_typed(&finding.message);
        finding.fix = finding.fix.as_ref().map(as_typed);
    }
    let next_step = as_typed(next_step);
    let has_failed = findings.iter().any(|found| found.status == Status::Fail);
    let incomplete = findings.iter().filter(|found| found.incomplete).count();
    match args.output.format {
        Some(format) => format.print(&findings)?,
        None if has_failed || incomplete > 0 => output::print(checklist(&findings)?)?,
        None if findings.iter().any(Finding::leaves_apply_in_doubt) => {
            output::print(format_args!(
                "{}\nNo check fails, but an apply may still conflict with the owners above.\n",
                checklist(&findings)?
            ))?
        }
        None => output::print(format_args!(
            "{}\nNo check fails. For a 409 that remains, {next_step}.\n",
            checklist(&findings)?
        ))?,
    }
    ensure!(
        has_failed || incomplete == 0,
        "{} could not be made, so a fault may have been missed",
        counted(incomplete as u64, "check")
    );
    Ok(super::exit_code(has_failed))
}

async fn examine_object(
    args: &Args,
    (kind, name): &(String, String),
    sights: &Sights,
    site: &Site,
) -> anyhow::Result<Vec<Finding>> {
    let Sights { client, served, .. } = sights;
    let resource = &served.resolve(kind)?.resource;
    let subresource = args.subresource.as_deref().unwrap_or_default();
    ensure!(
        resource.endpoints().any(|known| known == subresource),
        "{} have no subresource {subresource:?} that takes updates",
        resource.qualified_name()
    );
    let namespace = Some(args.namespace.namespace(client)).filter(|_| resource.namespaced);
    // The checks report an object that cannot be read.
    let sight = sights.with_all_evidence(resource, namespace, name).await;
    let case = Case {
        resource,
        subresource,
        namespace,
        name,
        user: user_with_implied_groups(args.user.as_deref().unwrap_or_default(), &args.groups),
        field_manager: args.field_manager.as_deref(),
        sight: sight.as_ref(),
        site,
    };
    let findings = examine(client, &case, served.all()).await;
    findings.with_context(|| format!("cannot read {kind}/{name}"))
}

fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('/')
        .filter(|(kind, name)| !kind.is_empty() && !matches!(*name, "" | "." | ".."))
        .filter(|(_, name)| !name.contains('/'))
        .map(|(kind, name)| (kind.to_owned(), name.to_owned()))
        .ok_or("name the object as in deployment/web")
}

fn checklist(findings: &[Finding]) -> Result<String, std::fmt::Error> {
    let (mut text, mut commands) = (String::new(), Vec::new());
    for finding in findings {
        let (mark, style) = match finding.status {
            Status::Pass => ("ok", GOOD),
            Status::Skip => ("-", anstyle::Style::new()),
            Status::Warn => ("warn", NOTICE),
            Status::Fail => ("FAIL", BAD.bold()),
        };
        let (check, message) = (finding.check, safe(&finding.message));
        writeln!(text, "{style}{mark:4}{style:#}  {check:13} {message}")?;
        match finding.fix.as_deref() {
            Some(fix) if commands.contains(&fix) => {
                writeln!(text, "{:20}A command above fixes this too.", "")?;
            }
            Some(fix) => {
                writeln!(text, "{:20}$ {}", "", safe(fix))?;
                commands.extend(fix.split(" && ").chain([fix]));
            }
            None => {}
        }
    }
    Ok(text)
}
