//! Fetches, compiles and configures a policy.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use berth_aws::{Aws, AwsSettings};
use berth_cluster::Kubernetes;
use berth_sandbox::Compiled;
use berth_sandbox::source::{Credentials, Fetched, OciReference, Source};

use super::{Compiler, InForce, Wish};
use crate::cli::Flags;
use crate::site::Site;

/// Errors name the source.
#[derive(Clone)]
pub struct Loader {
    compiler: Compiler,
    /// Both are absent in a command that has not connected. They are then reached only if a source needs them.
    kubernetes: Option<Kubernetes>,
    aws: Option<Aws>,
    pub(super) poll_interval: Duration,
}

impl Loader {
    pub fn new(site: Option<&Site>, flags: &Flags) -> anyhow::Result<Self> {
        Ok(Self::with_compiler(site, flags, Compiler::new()?))
    }

    pub fn with_compiler(site: Option<&Site>, flags: &Flags, compiler: Compiler) -> Self {
        let (kubernetes, aws) = site.map(|site| (site.kubernetes.clone(), site.aws.clone())).unzip();
        Self { compiler, kubernetes, aws, poll_interval: flags.policy_poll_interval }
    }

    pub fn unconnected() -> anyhow::Result<Self> {
        Ok(Self { compiler: Compiler::new()?, kubernetes: None, aws: None, poll_interval: Duration::MAX })
    }

    pub async fn load(&self, wish: &Wish) -> InForce {
        self.prepare(wish, self.fetch(wish).await?.bytes).await
    }

    pub async fn fetch(&self, wish: &Wish) -> Result<Fetched, String> {
        let fetched = async {
            let credentials = match &wish.source {
                Source::ConfigMap { namespace, name, key } => {
                    let bytes = self.kubernetes().await?.config_map_bytes(namespace, name, key).await?;
                    return Ok(Fetched { bytes, manifest_digest: None });
                }
                Source::Oci(reference) => self.credentials(wish, reference).await?,
                _ => None,
            };
            anyhow::Ok(wish.source.fetch(credentials.as_ref()).await?)
        };
        fetched.await.map_err(|error| format!("{}: {error}", wish.source))
    }

    /// Compiles off the async threads, and has the policy check its settings.
    pub async fn prepare(&self, wish: &Wish, bytes: Vec<u8>) -> InForce {
        let (loader, settings) = (self.clone(), wish.settings.clone());
        let work = crate::blocking::aside(move || anyhow::Ok(loader.compile(bytes)?.configure(&settings)?));
        let ready = work.await.map_err(anyhow::Error::from).flatten();
        ready.map(Arc::new).map_err(|error| format!("{}: {error}", wish.source))
    }

    /// Blocks.
    pub fn compile(&self, bytes: Vec<u8>) -> anyhow::Result<Compiled> {
        self.compiler.compile(bytes)
    }

    pub(super) async fn kubernetes(&self) -> anyhow::Result<Kubernetes> {
        match &self.kubernetes {
            Some(kubernetes) => Ok(kubernetes.clone()),
            None => Ok(Kubernetes::unchecked("berth", &Default::default()).await?),
        }
    }

    /// From the pull secret; else ECR's token; else, outside the controller, from Docker's own file.
    pub async fn credentials(&self, wish: &Wish, reference: &OciReference) -> anyhow::Result<Option<Credentials>> {
        if let Some(secret) = &wish.pull_secret {
            let json = self.kubernetes().await?.docker_config(&secret.namespace, &secret.name).await?;
            let found = Credentials::from_docker_config(&json, reference)?;
            return found
                .map(Some)
                .ok_or_else(|| anyhow::anyhow!("the Secret {secret} has no entry for {}", reference.registry()));
        }
        if let Some(region) = berth_aws::ecr_region(reference.registry()) {
            let aws = match &self.aws {
                Some(aws) => aws.clone(),
                None => {
                    Aws::connect(&AwsSettings { region: Some(region.to_owned()), ..AwsSettings::default() }).await?
                }
            };
            let (user, password) = aws.ecr_credentials(reference.registry()).await?;
            return Ok(Some(Credentials::basic(&user, &password)));
        }
        let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
        let folder =
            folder.or_else(|| Some(std::env::home_dir()?.join(".docker"))).filter(|_| self.kubernetes.is_none());
        match folder.and_then(|folder| std::fs::read(folder.join("config.json")).ok()) {
            Some(json) => Ok(Credentials::from_docker_config(&json, reference)?),
            None => Ok(None),
        }
    }
}
