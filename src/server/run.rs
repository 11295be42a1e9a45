//! The life of `serve`: start every part, run until a signal, drain.

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client,
    api::{ListParams, ObjectMeta},
};
use serde::de::IgnoredAny;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use super::{
    App, Counts, FightAlarm, Intake, Metrics, Pacer, Repeats, admin, listener, review::OwnNames,
    router,
};
use crate::{
    cluster::{
        View,
        cache::{bases::Bases, readers::Readers},
        limits::turns::Turns,
        transport::api,
    },
    engine::{
        registration::{OWN_NAME, RegisteredClient},
        routing::Destination,
    },
    server::{
        leader::{Leader, election},
        tls,
    },
};

/// A Service keeps sending to a terminating pod until its endpoints catch up.
const LINGER_IN_CLUSTER: Duration = Duration::from_secs(3);

/// Each reads a whole object, and anyone may ask for one.
const HAND_BACKS_AT_ONCE: usize = 4;

pub(crate) struct Options {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub namespace: String,
    pub webhook_url: Option<WebhookUrl>,
    pub certificate: Option<tls::Files>,
    pub client_ca: Option<PathBuf>,
}

/// Where the API server finds a webhook that runs outside the cluster.
#[derive(Clone, Debug)]
pub(crate) struct WebhookUrl {
    /// `https://HOST:PORT`
    pub origin: String,
    pub host: String,
}

/// Each message is a whole sentence that includes its cause.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot listen on {0}: {1}")]
    ListenFailed(SocketAddr, io::Error),
    #[error("the RegisteredClient CRD is not installed; run `deconflict crd | kubectl apply -f -`")]
    DefinitionMissing,
    #[error("cannot list the registrations: {0}")]
    ListFailed(api::Error),
    #[error("cannot create the namespace {0}: {1}")]
    NamespaceNotCreated(String, api::Error),
    #[error(transparent)]
    NoCertificate(#[from] tls::Error),
    #[error("cannot handle signals: {0}")]
    NoSignalHandler(io::Error),
    #[error("a background task ended, which is a bug")]
    TaskEnded,
}

/// Serves until SIGTERM or SIGINT.
pub(crate) async fn run(
    client: Client,
    config: kube::Config,
    options: Options,
) -> Result<(), Error> {
    let Options {
        namespace,
        webhook_url,
        ..
    } = &options;
    let (https, http) = (
        bind(options.listen).await?,
        bind(options.admin_listen).await?,
    );
    check_definition(&client).await?;
    if webhook_url.is_some() {
        create_namespace(&client, namespace).await?;
    }
    let (identity, upkeep) = tls::start(client.clone(), options.tls()).await?;
    let signalled = termination().map_err(Error::NoSignalHandler)?;

    let [terminating, closing, closed] = [(); 3].map(|()| CancellationToken::new());
    let metrics = Metrics::new();
    let (view, follow) = View::start(&client);
    let (leadership, election) = election::start(client.clone(), namespace, terminating.clone());
    let counts = Arc::new(Counts::new());
    let leader = Leader {
        client: client.clone(),
        view: view.clone(),
        destination: Destination {
            url: webhook_url.as_ref().map(|url| url.origin.clone()),
            namespace: namespace.clone(),
        },
        trust: identity.trust(),
        identity: identity.clone(),
        meters: metrics.leader.clone(),
        counts: counts.clone(),
    };
    let app = Arc::new(App {
        readers: Readers::new(client.clone()),
        bases: Bases::new(client.clone(), metrics.bases.clone()),
        client,
        config,
        own_namespace: namespace.clone(),
        view,
        identity: identity.clone(),
        requires_client_certificate: options.client_ca.is_some(),
        reviews: Intake::for_reviews(),
        guarded_applies: Intake::for_guarded_applies(),
        hand_backs: Turns::new(HAND_BACKS_AT_ONCE),
        questions: Intake::for_questions(),
        repeats: Repeats::new(),
        pacer: Pacer::new(),
        own_names: OwnNames::new(),
        counts,
        fight_alarm: FightAlarm::new(),
        metrics,
    });

    let (mut endless, mut draining) = (JoinSet::new(), JoinSet::new());
    endless.spawn(upkeep);
    endless.spawn(follow);
    endless.spawn(app.bases.clone().keep_current());
    endless.spawn(leader.run(leadership));
    let publisher = app.clone();
    endless.spawn(async move { publisher.counts.events.publish(&publisher.client).await });
    endless.spawn(listener::serve(
        http,
        admin::router(app.clone(), terminating.clone()),
        None,
        CancellationToken::new(),
    ));
    draining.spawn(election);
    let serving = listener::serve(https, router(app.clone()), Some(identity), closing.clone());
    draining.spawn(async move {
        let serving = async {
            serving.await;
            closed.cancel();
        };
        tokio::join!(serving, app.keep_counts(closed.clone()));
    });
    tracing::info!(listen = %options.listen, admin = %options.admin_listen, version = crate::VERSION, "serving");

    // A replica without one of its parts would look healthy and help nobody.
    tokio::select! {
        () = signalled => tracing::info!("draining"),
        _ = endless.join_next() => return Err(Error::TaskEnded),
        _ = draining.join_next() => return Err(Error::TaskEnded),
    }
    terminating.cancel();
    if webhook_url.is_none() {
        tokio::time::sleep(LINGER_IN_CLUSTER).await;
    }
    closing.cancel();
    while draining.join_next().await.is_some() {}
    Ok(())
}

impl Options {
    fn tls(&self) -> tls::Options {
        let service = || format!("{OWN_NAME}.{}.svc", self.namespace);
        tls::Options {
            namespace: self.namespace.clone(),
            hosts: vec![
                self.webhook_url
                    .as_ref()
                    .map_or_else(service, |url| url.host.clone()),
            ],
            files: self.certificate.clone(),
            client_ca: self.client_ca.clone(),
        }
    }
}

async fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address)
        .await
        .map_err(|error| Error::ListenFailed(address, error))
}

async fn check_definition(client: &Client) -> Result<(), Error> {
    let list = api::requests::<RegisteredClient>().list(&ListParams::default().limit(1));
    match api::fetch::<IgnoredAny>(client, list).await {
        Ok(_) => Ok(()),
        Err(error) if error.code() == Some(404) => Err(Error::DefinitionMissing),
        Err(error) => Err(Error::ListFailed(error)),
    }
}

/// Outside a cluster no chart has made the home of the Secret and the Lease.
async fn create_namespace(client: &Client, name: &str) -> Result<(), Error> {
    let api = Api::<Namespace>::all(client.clone());
    if !matches!(api.get_metadata_opt(name).await, Ok(None)) {
        return Ok(());
    }
    let metadata = ObjectMeta {
        name: Some(name.to_owned()),
        ..ObjectMeta::default()
    };
    match api
        .create(
            &Default::default(),
            &Namespace {
                metadata,
                ..Namespace::default()
            },
        )
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
        created => created
            .map(drop)
            .map_err(|error| Error::NamespaceNotCreated(name.to_owned(), error.into())),
    }
}

fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
