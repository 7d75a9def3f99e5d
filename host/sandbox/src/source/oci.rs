//! A policy in an OCI registry.

use std::fmt;
use std::str::FromStr;

use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{DigestError, OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciManifest, WASM_LAYER_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use super::fetch::{CONNECT_TIMEOUT, USER_AGENT, in_time};
use super::registry::{Repository, is_digest};
use super::{Credentials, FetchError, Fetched, SourceError, is_loopback};
use crate::log::tame;
use crate::module::Names;
use crate::sandbox::sha256;
use crate::{MAX_MODULE_BYTES, to_component};

/// The types of a CNCF Wasm artifact. The `WASM_` constants of `oci_client` are those of an older form.
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

/// `oci://REGISTRY/REPOSITORY`, with a tag (by default `latest`) or a digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OciReference(Reference);

impl FromStr for OciReference {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        let text = text.strip_prefix("oci://").ok_or_else(|| SourceError::Oci("oci:// is missing".to_owned()))?;
        // Left to itself the parser assumes Docker Hub, where a stranger may own that name.
        match text.split_once('/') {
            Some((registry, _)) if registry.contains('@') => Err(SourceError::Password),
            Some((registry, _)) if registry.contains(['.', ':']) || registry == "localhost" => {
                let reference = Reference::from_str(text).map_err(|error| SourceError::Oci(error.to_string()))?;
                match reference.digest().is_none_or(is_digest) {
                    true => Ok(Self(reference)),
                    false => Err(SourceError::Oci("the digest is not SHA-256".to_owned())),
                }
            }
            _ => Err(SourceError::Oci("the registry is missing".to_owned())),
        }
    }
}

impl fmt::Display for OciReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", self.0)
    }
}

impl OciReference {
    /// Its host, with the port if it names one.
    pub fn registry(&self) -> &str {
        self.0.registry()
    }

    pub fn repository(&self) -> &str {
        self.0.repository()
    }

    /// Whether the tag now points at another manifest. It downloads nothing, and for a digest it asks nobody.
    pub async fn has_moved(
        &self,
        manifest_digest: &str,
        credentials: Option<&Credentials>,
    ) -> Result<bool, FetchError> {
        if self.0.digest().is_some() {
            return Ok(false);
        }
        Ok(in_time(Repository::new(&self.0, credentials)?.manifest_digest()).await? != manifest_digest)
    }

    pub(super) async fn pull(&self, credentials: Option<&Credentials>) -> Result<Fetched, FetchError> {
        let mut repository = Repository::new(&self.0, credentials)?;
        let json = repository.manifest().await?;
        let manifest = serde_json::from_slice(&json).map_err(|_| FetchError::Malformed("manifest"))?;
        let layer = wasm_layer(&manifest)?;
        if layer.size > MAX_MODULE_BYTES as i64 {
            return Err(FetchError::TooLarge);
        }
        Ok(Fetched { bytes: repository.layer(&layer.digest).await?, manifest_digest: Some(sha256(&json)) })
    }

    /// A client keeps the first credentials that it is given, so each push has a new one.
    fn client(&self) -> Result<Client, FetchError> {
        let is_local = format!("http://{}", self.registry()).parse().is_ok_and(|url| is_loopback(&url));
        Ok(Client::try_from(ClientConfig {
            protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(CONNECT_TIMEOUT),
            user_agent: USER_AGENT,
            use_monolithic_push: true,
            ..ClientConfig::default()
        })?)
    }
}

/// Pushes a policy as a CNCF Wasm artifact, and gives its reference by digest. Equal bytes give an equal digest.
pub async fn push(
    reference: &OciReference,
    bytes: &[u8],
    credentials: Option<&Credentials>,
) -> Result<OciReference, FetchError> {
    let target = &reference.0;
    if target.digest().is_some() {
        return Err(FetchError::PushToDigest);
    }
    let component = to_component(bytes)?;
    let Names { imports, exports } = Names::of(&component)?;
    let config = json!({
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [sha256(&component)],
        "component": {"imports": imports, "exports": exports},
    });
    let config = config.to_string().into_bytes();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "config": descriptor(CONFIG_TYPE, &config),
        "layers": [descriptor(LAYER_TYPE, &component)],
    });
    let manifest = manifest.to_string().into_bytes();
    let pinned = OciReference(target.clone_with_digest(sha256(&manifest)));

    let client = reference.client()?;
    client.store_auth_if_needed(target.resolve_registry(), &auth(credentials)).await;
    in_time(async {
        for blob in [component, config] {
            let digest = sha256(&blob);
            client.push_blob(target, blob, &digest).await?;
        }
        client.push_manifest_raw(target, manifest, HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE)).await?;
        Ok(pinned)
    })
    .await
}

fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": sha256(content), "size": content.len()})
}

fn wasm_layer(manifest: &OciManifest) -> Result<&OciDescriptor, FetchError> {
    let OciManifest::Image(image) = manifest else {
        return Err(FetchError::NotAPolicy("an index of images".to_owned()));
    };
    let is_wasm = |layer: &&OciDescriptor| [LAYER_TYPE, WASM_LAYER_MEDIA_TYPE].contains(&layer.media_type.as_str());
    match image.layers.iter().filter(is_wasm).collect::<Vec<_>>()[..] {
        [layer] => Ok(layer),
        _ => {
            let types: Vec<_> = image.layers.iter().map(|layer| &layer.media_type).collect();
            Err(FetchError::NotAPolicy(tame(&format!("{types:?}"))))
        }
    }
}

fn auth(credentials: Option<&Credentials>) -> RegistryAuth {
    credentials.map_or(RegistryAuth::Anonymous, |credentials| credentials.0.clone())
}

impl From<OciDistributionError> for FetchError {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as Oci;
        match error {
            Oci::AuthenticationFailure(_) | Oci::UnauthorizedError { .. } | Oci::RegistryTokenDecodeError(_) => {
                Self::Denied
            }
            Oci::ImageManifestNotFoundError(_) => Self::NotFound,
            Oci::ServerError { code, .. } => Self::of_status(code),
            Oci::RequestError(error) => Self::of_transfer(error),
            Oci::DigestError(DigestError::VerificationError { expected, actual }) => {
                Self::WrongDigest { expected: tame(&expected), actual: tame(&actual) }
            }
            Oci::RegistryError { envelope, .. } => match envelope.errors.first().map(|error| &error.code) {
                Some(OciErrorCode::Unauthorized | OciErrorCode::Denied) => Self::Denied,
                Some(OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound) => {
                    Self::NotFound
                }
                Some(code) => Self::Refused(tame(&format!("with the error {code:?}"))),
                None => Self::Refused("with an error".to_owned()),
            },
            Oci::SpecViolationError(_) => {
                Self::Refused("in a way that the OCI specification does not allow".to_owned())
            }
            other => Self::of_cause(&other),
        }
    }
}
