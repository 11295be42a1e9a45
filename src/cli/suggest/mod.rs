//! `deconflict suggest`.

mod answer;
mod cluster;
mod counts;
mod error;
mod inquiry;
mod locate;
mod logs;
mod preflight;
mod release;
mod sights;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use kube::Client;

use self::inquiry::Inquiry;
pub(super) use self::sights::Sights;
use super::{
    connection::{ConnectionArgs, InstallationArgs, ScopeArgs},
    failure,
    output::{self, Format, counted},
};
use crate::{
    cluster::lookup::{self, Stored},
    diagnose::{advice::Keep, builder::Neighbours, doctor::Site},
    engine::registration::OWN_NAME,
};

/// Say why a deploy fails or will fail, and print the least that cures it
///
/// With no file it checks each Helm release for conflicts in its next server-side upgrade, and reads
/// managedFields for earlier names that will block other appliers. With --error it reads the output
/// of a failed deploy. With an audit log it finds who gets 409s, and prints registrations in Audit
/// mode. It writes nothing, and needs no installation. The exit code is 0 if the deploy passes once the
/// advice is followed, 1 if it will still fail, and 2 if something is still to know or could not be read.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deconflict suggest -A > fix.yaml
  helm upgrade web ./chart 2>&1 | deconflict suggest --error - > fix.yaml
  deconflict suggest --audit-log audit.log audit-*.log.gz > registrations.yaml")]
#[command(group = clap::ArgGroup::new("file").args(["audit_log", "error"]))]
pub(super) struct Args {
    /// The resources to look at, or with --error the objects that it does not name, as KIND/NAME [default: all]
    #[arg(value_name = "RESOURCE", value_delimiter = ',')]
    resources: Vec<String>,

    /// The API server's audit logs, at level Metadata or above: its JSON or an export from EKS, GKE, AKS, Loki or Elasticsearch, plain or gzip; `-` is standard input
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "resources")]
    audit_log: Vec<PathBuf>,

    /// The output of Helm, kubectl, Argo CD, Flux, OpenTofu or Pulumi that holds a 409; `-` is standard input
    #[arg(long, value_name = "FILE")]
    error: Option<PathBuf>,

    /// Whose value should win, wherever the evidence does not tell
    #[arg(long, value_name = "WHOSE")]
    keep: Option<Keep>,

    /// The user who deploys; nobody is impersonated [default: you]
    #[arg(long = "as", value_name = "USER", conflicts_with = "audit_log", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    user: Option<String>,

    /// The field manager that applies, where a log does not show it, as on GKE, or a tool does not use its usual one
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_manager: Option<String>,

    /// Go by the file alone, and contact no cluster
    #[arg(long, requires = "file")]
    offline: bool,

    /// Audit only what at least this many 409s in a log, or objects, call for
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_count: u64,

    /// JSON is a List, which also has the Helm releases that were checked
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,

    #[command(flatten)]
    scope: ScopeArgs,

    #[command(flatten)]
    installation: InstallationArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

/// A cluster, and the installation that it has or will have.
struct Cluster {
    sights: Sights,
    site: Site,
}

impl Args {
    fn is_survey(&self) -> bool {
        self.error.is_none() && self.audit_log.is_empty()
    }

    fn names_cluster(&self) -> bool {
        self.connection.kubeconfig.is_some() || self.connection.context.is_some()
    }

    /// The default gives way to what the cluster shows.
    fn named_installation(&self) -> Option<String> {
        Some(self.installation.deconflict_namespace.clone()).filter(|name| name != OWN_NAME)
    }

    /// A log covers the whole cluster, and only an explicit -n narrows it.
    fn only_namespace(&self) -> Option<&str> {
        let namespace = self.scope.one.namespace.as_deref();
        namespace.filter(|_| !self.scope.all_namespaces)
    }
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match &args.error {
        Some(path) => from_error(&args, path).await,
        None if args.is_survey() => from_cluster(&args).await,
        None => from_logs(&args).await,
    }
}

async fn from_error(args: &Args, path: &Path) -> anyhow::Result<ExitCode> {
    let (failures, cut) = error::read(args, path)?;
    if failures.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let cluster = match args.offline {
        true => None,
        false => match args.connection.client().await {
            Ok(client) => Some(Cluster::of(args, client).await?),
            // An error is often read far from its cluster, so only one that a flag names has to answer.
            Err(error) if !args.names_cluster() => {
                let cause = failure::sentence(error.as_ref());
                output::warning(format_args!("going by the error alone: {cause}"));
                None
            }
            Err(error) => return Err(error),
        },
    };
    let mut inquiry = begin(args, cluster.as_ref()).await;
    inquiry.questions.extend(cut);
    error::examine(
        args,
        cluster.as_ref().map(|it| &it.sights),
        &failures,
        &mut inquiry,
    )
    .await?;
    conclude(args, inquiry, cluster.as_ref(), &[]).await
}

async fn from_cluster(args: &Args) -> anyhow::Result<ExitCode> {
    ensure!(
        !args.resources.iter().any(|it| it.contains('/')),
        "KIND/NAME goes with --error; without it, name resources as in deployments.apps"
    );
    let cluster = Cluster::of(args, args.connection.client().await?).await?;
    let mut inquiry = begin(args, Some(&cluster)).await;
    let releases = cluster::survey(args, &cluster.sights, &mut inquiry).await?;
    inquiry.survey.keep_frequent(args.min_count);
    preflight::run(args, &cluster.sights, &releases, &mut inquiry).await;
    let counts = counts::describe(&cluster.sights.client).await;
    conclude(args, inquiry, Some(&cluster), &counts).await
}

async fn from_logs(args: &Args) -> anyhow::Result<ExitCode> {
    let mut inquiry = begin(args, None).await;
    logs::read(args, &mut inquiry.survey, &mut inquiry.gaps)?;
    inquiry.survey.keep_frequent(args.min_count);
    let cluster = match cluster::find_related(args, &mut inquiry).await {
        Some(client) => Cluster::of(args, client).await.ok(),
        None => None,
    };
    for (cause, count) in inquiry.survey.left_out() {
        output::progress(format_args!("Left out the 409s {cause}: {count}"));
    }
    conclude(args, inquiry, cluster.as_ref(), &[]).await
}

impl Cluster {
    async fn of(args: &Args, client: Client) -> anyhow::Result<Self> {
        let shell = args.connection.shell();
        let site = Site::find(&client, args.named_installation(), None, shell).await;
        let sights = Sights::new(client, site.account().0).await?;
        Ok(Self { sights, site })
    }
}

/// The namespace and the name of the server's service account.
fn account<'a>(args: &'a Args, cluster: Option<&'a Cluster>) -> (&'a str, &'a str) {
    let planned = (args.installation.deconflict_namespace.as_str(), OWN_NAME);
    cluster.map_or(planned, |it| it.site.account())
}

async fn begin(args: &Args, cluster: Option<&Cluster>) -> Inquiry {
    let user = match (&args.user, cluster) {
        (None, Some(it)) => lookup::identify(&it.sights.client)
            .await
            .ok()
            .map(|it| it.name),
        (given, _) => given.clone(),
    };
    Inquiry::new(account(args, cluster).0, user)
}

/// `aside` is shown before the answer, which is what people should find last on their screen.
async fn conclude(
    args: &Args,
    mut inquiry: Inquiry,
    cluster: Option<&Cluster>,
    aside: &[String],
) -> anyhow::Result<ExitCode> {
    let plan = inquiry.survey.plan(args.keep, inquiry.questions.is_empty());
    let mut suggestions = match cluster {
        Some(Cluster { sights, .. }) => {
            let neighbours = sights.neighbours(plan.worth_listing(&sights.stored)).await;
            plan.suggestions(&sights.stored, &neighbours)
        }
        None => plan.suggestions(&Stored::default(), &Neighbours::default()),
    };
    suggestions.retain(|it| {
        let spec = &it.draft.registration.spec;
        let is_for_stale_writes = spec.ownership.is_none() || spec.stale_writes.ignores_version();
        let first = (it.draft.hidden_by.as_ref()).filter(|_| it.is_fix && is_for_stale_writes);
        if let Some(name) = it.draft.comes_after.as_ref().filter(|_| it.is_fix && is_for_stale_writes && first.is_none()) {
            output::warning(format_args!("if the user is in a group that the registration {name} names, that one decides, and the setting belongs in its staleWrites"));
        }
        inquiry.unhelped.extend(first.map(|name| {
            format!(
                "The registration {name} decides it, so the setting belongs in its staleWrites."
            )
        }));
        first.is_none() || spec.ownership.is_some()
    });

    let unlisted = cluster.and_then(|it| it.sights.unlisted.as_ref());
    if let Some(error) = unlisted.filter(|_| suggestions.iter().any(|it| it.is_fix)) {
        inquiry.gaps.push(format!(
            "the fix may hide a registration, since those cannot be listed: {error}"
        ));
    }

    aside.iter().for_each(output::progress);
    if args.error.is_some() && cluster.is_none() && !suggestions.is_empty() {
        output::warning(
            "no cluster confirmed the resources, the paths or the field manager, or that the fix hides no other registration",
        );
    }
    if suggestions.iter().any(|it| !it.is_fix) {
        let found = suggestions.iter().filter(|it| !it.is_fix).count();
        output::progress(format_args!(
            "Suggesting {} to audit; `deconflict rbac -f FILE` prints the rights that the webhook will need.",
            counted(found as u64, "registration")
        ));
    } else if args.error.is_none() && suggestions.is_empty() && plan.findings.is_empty() {
        let limit = if inquiry.gaps.is_empty() {
            ""
        } else {
            " in what was read"
        };
        output::progress(format_args!("Nothing to suggest{limit}."));
    }
    answer::print(
        args,
        &inquiry,
        &plan.findings,
        &suggestions,
        account(args, cluster),
    )?;
    let has_asked = answer::ask(&inquiry, &plan.findings);
    ensure!(
        inquiry.gaps.is_empty(),
        "the result is incomplete: {}",
        inquiry.gaps.join("; ")
    );
    ensure!(
        !has_asked,
        "the result is incomplete; run this again with what is asked above"
    );
    let passes = plan.findings.iter().all(|it| it.dispute.cure.passes());
    Ok(super::exit_code(!passes || !inquiry.unhelped.is_empty()))
}
