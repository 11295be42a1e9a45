//! Keeps the identity in step with the Secret and the files.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, sleep};

use super::{
    Error, Files, Options, authority,
    certificate::{Certificate, Pair},
    files,
    identity::{Identity, Material},
    now,
    published::{Observer, Published},
    reload::Reload,
    rotation::{self, Managed, Situation},
    secret::{self, Contents, Store},
    token::Token,
};

/// How often the files are read, and the Secret while something is under way.
const TICK: Duration = Duration::from_secs(1);
/// How often the Secret is read otherwise, in case its watch has stalled.
const RESYNC: Duration = Duration::from_secs(15);
/// Keeps a fight with another writer of the Secret, such as a GitOps tool, slow.
const PAUSE: Duration = Duration::from_millis(200);
const WRITE_ATTEMPTS: usize = 10;

pub(super) struct Upkeep {
    identity: Identity,
    keeper: Keeper,
}

/// Everything that outlives one round.
struct Keeper {
    options: Options,
    store: Store,
    observer: Observer,
    source: Source,
    /// What the Secret last held, to put it back when it is deleted.
    remembered: Contents,
    needs_digest_key: bool,
}

enum Source {
    /// Empty until the Secret has been read.
    Secret(Option<Managed>),
    Files(Files, Reload),
}

/// A token, a serving certificate and the authorities to publish.
type Agreed = (Token, Pair, Vec<Certificate>);

impl Upkeep {
    pub(super) async fn start(client: kube::Client, options: Options) -> Result<Self, Error> {
        let source = match &options.files {
            Some(paths) => {
                let loaded = files::load(paths, &options.hosts, now()).await?;
                Source::Files(paths.clone(), Reload::new(loaded))
            }
            None => {
                authority::check_hosts(&options.hosts)?;
                Source::Secret(None)
            }
        };
        let client_ca = match &options.client_ca {
            Some(path) => Some(files::load_client_ca(path).await?),
            None => None,
        };
        let mut keeper = Keeper {
            store: Store::new(client.clone(), &options.namespace),
            observer: Observer::new(client),
            options,
            source,
            remembered: Contents::default(),
            needs_digest_key: false,
        };
        let (token, serving, bundle) = keeper.agree().await?;
        let material = Material {
            serving,
            bundle,
            token,
            digest_key: keeper.remembered.digest_key(),
            client_ca,
        };
        let identity = Identity::new(material).map_err(Error::InvalidConfiguration)?;
        Ok(Self { identity, keeper })
    }

    pub(super) fn identity(&self) -> Identity {
        self.identity.clone()
    }

    pub(super) async fn run(mut self) {
        let mut changes = pin!(self.keeper.store.changes());
        let mut secret_due = Instant::now() + RESYNC;
        let [mut secret, mut certificate, mut client_ca] = [const { Trouble(None) }; 3];
        loop {
            let changed = tokio::select! {
                Some(()) = changes.next() => true,
                () = sleep(TICK) => false,
            };
            self.keeper.needs_digest_key = self.identity.lacks_digest_key();
            let is_under_way = self.keeper.needs_digest_key || self.keeper.is_changing_authority();
            if changed || Instant::now() >= secret_due || is_under_way {
                let outcome = self.follow_secret().await;
                secret_due = Instant::now() + if outcome.is_ok() { RESYNC } else { TICK };
                secret.report(outcome);
            }
            certificate.report(self.follow_files().await);
            client_ca.report(self.follow_client_ca().await);
            sleep(PAUSE).await;
        }
    }

    async fn follow_secret(&mut self) -> Result<(), Error> {
        let agreed = self.keeper.agree().await?;
        self.update(|material| {
            (material.token, material.serving, material.bundle) = agreed;
            material.digest_key = self.keeper.remembered.digest_key();
        })
    }

    async fn follow_files(&mut self) -> Result<(), Error> {
        let Keeper {
            source,
            observer,
            options,
            ..
        } = &mut self.keeper;
        let Source::Files(paths, reload) = source else {
            return Ok(());
        };
        let loaded = files::load(paths, &options.hosts, now()).await;
        let outcome = loaded.map(|loaded| reload.observe(loaded, now()));
        let published = if reload.is_waiting() {
            observer.read().await
        } else {
            Published::Unknown
        };
        reload.advance(&published, now());

        let current = (reload.serving.clone(), reload.bundle());
        self.update(|material| (material.serving, material.bundle) = current)?;
        Ok(outcome?)
    }

    async fn follow_client_ca(&self) -> Result<(), Error> {
        let Some(path) = &self.keeper.options.client_ca else {
            return Ok(());
        };
        let client_ca = files::load_client_ca(path).await?;
        self.update(|material| material.client_ca = Some(client_ca))
    }

    fn update(&self, change: impl FnOnce(&mut Material)) -> Result<(), Error> {
        self.identity
            .update(change)
            .map_err(Error::InvalidConfiguration)
    }
}

impl Keeper {
    fn is_changing_authority(&self) -> bool {
        matches!(&self.source, Source::Secret(Some(managed)) if managed.is_changing_authority())
    }

    /// Brings the Secret up to date. Of replicas that race, one wins and the others adopt its work.
    async fn agree(&mut self) -> Result<Agreed, Error> {
        let published = if self.is_changing_authority() {
            self.observer.read().await
        } else {
            Published::Unknown
        };
        for _ in 1..WRITE_ATTEMPTS {
            match self.try_to_agree(&published).await {
                Err(Error::StoreFailed(secret::Error::Contended(_))) => {}
                outcome => return outcome,
            }
        }
        self.try_to_agree(&published).await
    }

    async fn try_to_agree(&mut self, published: &Published) -> Result<Agreed, Error> {
        let secret = self.store.read().await?;
        let stored = secret.as_ref().map(Contents::of);
        let mut contents = stored.clone().unwrap_or_else(|| self.remembered.clone());

        let token = contents
            .token()
            .map_or_else(Token::draw, Ok)
            .map_err(Error::NoRandomness)?;
        contents.set_token(&token);
        let (serving, bundle, managed) = match &self.source {
            Source::Files(_, reload) => (reload.serving.clone(), reload.bundle(), None),
            Source::Secret(own) => {
                let situation = Situation {
                    remembered: own.as_ref(),
                    published,
                    hosts: &self.options.hosts,
                    now: now(),
                };
                let managed = rotation::next(contents.certificates(), &situation)?;
                contents.set_certificates(&managed);
                (
                    managed.serving.clone(),
                    managed.bundle.clone(),
                    Some(managed),
                )
            }
        };

        // Another key would make every digest of a Secret's value look changed, so one that is lost comes back.
        // A Secret that is otherwise in order gets its first only once that is needed.
        let known = contents
            .digest_key()
            .or_else(|| self.remembered.digest_key());
        if known.is_some() || self.needs_digest_key || stored.as_ref() != Some(&contents) {
            contents.set_digest_key(
                &known
                    .map_or_else(Token::draw, Ok)
                    .map_err(Error::NoRandomness)?,
            );
        }
        if stored.as_ref() != Some(&contents) {
            self.store.swap(secret, contents.clone()).await?;
            tracing::info!(
                created = stored.is_none(),
                authorities = bundle.len(),
                "wrote the Secret"
            );
        }
        self.remembered = contents;
        if let Source::Secret(own) = &mut self.source {
            *own = managed;
        }
        Ok((token, serving, bundle))
    }
}

/// Logs a lasting failure once, not at every round.
struct Trouble(Option<String>);

impl Trouble {
    fn report(&mut self, outcome: Result<(), Error>) {
        let error = outcome.err().map(|error| error.to_string());
        match (&self.0, &error) {
            (before, Some(error)) if before.as_ref() != Some(error) => {
                tracing::warn!(error, "keeping the certificates and token in use");
            }
            (Some(error), None) => {
                tracing::info!(resolved = error, "certificates are in order again")
            }
            _ => {}
        }
        self.0 = error;
    }
}
