//! Pushes to and pulls from a real OCI registry on loopback.

use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs, thread};

use berth_sandbox::source::{Credentials, FetchError, OciReference, Source, push};
use berth_sandbox::{LoadError, builtin, fixtures};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::secrets::RegistryAuth;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{capture_log, sha256};

const PASSWORD: &str = "open-sesame";
/// The user `tester`, with [`PASSWORD`].
const HTPASSWD: &str = "tester:$2b$04$DI6vHlYh8etQFA6vWMeyjeE7jktRtcnJe1T4uHzB6rO2jDZZ9t7vK";

/// The test bed has one too, but to depend on that would build the AWS SDK for this crate's tests.
struct Registry {
    process: Child,
    folder: TempDir,
    address: String,
}

impl Registry {
    fn start(with_password: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let file = |name| folder.path().join(name);
        let mut config = json!({
            "version": 0.1,
            "http": {"addr": "127.0.0.1:0"},
            "storage": {"filesystem": {"rootdirectory": file("storage")}},
        });
        if with_password {
            fs::write(file("htpasswd"), HTPASSWD).unwrap();
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": file("htpasswd")}});
        }
        fs::write(file("config"), config.to_string()).unwrap();

        let tools = env::var_os("BERTH_TOOLS").filter(|tools| !tools.is_empty()).unwrap_or(".tools".into());
        let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(tools).join("bin/docker-registry");
        let log = fs::File::create(file("log")).unwrap();
        let mut command = Command::new(program);
        command.arg("serve").arg(file("config")).env_clear().stdout(log.try_clone().unwrap()).stderr(log);
        let process = command.spawn().expect("docker-registry is missing: run `make tools`");
        let mut registry = Self { process, folder, address: String::new() };
        registry.address = registry.wait_for_address();
        registry
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn wait_for_address(&mut self) -> String {
        for _ in 0..3_000 {
            let log = self.log();
            if let Some((address, _)) = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once('"')) {
                return address.to_owned();
            }
            assert!(self.process.try_wait().unwrap().is_none(), "the registry ended:\n{log}");
            thread::sleep(Duration::from_millis(20));
        }
        panic!("the registry does not listen:\n{}", self.log());
    }

    fn reference(&self, rest: &str) -> OciReference {
        format!("oci://{}/{rest}", self.address).parse().unwrap()
    }

    async fn get(&self, path: &str) -> Value {
        let request =
            reqwest::Client::builder().no_proxy().build().unwrap().get(format!("http://{}/v2/{path}", self.address));
        request
            .header("accept", "application/vnd.oci.image.manifest.v1+json")
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    /// Pushes as other tools do.
    async fn push_layer(&self, rest: &str, media_type: &str, content: &'static [u8]) -> Source {
        let client = oci_client::Client::new(ClientConfig { protocol: ClientProtocol::Http, ..Default::default() });
        let layers = [ImageLayer::new(content, media_type.into(), None)];
        let config = Config::new(&b"{}"[..], "application/vnd.wasm.config.v1+json".into(), None);
        let target = format!("{}/{rest}", self.address).parse().unwrap();
        client.push(&target, &layers, config, &RegistryAuth::Anonymous, None).await.unwrap();
        Source::Oci(self.reference(rest))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

#[tokio::test]
async fn a_tag_moves_and_a_digest_does_not() {
    let registry = Registry::start(false);
    let tag = registry.reference("team/policy:v1");
    let [old, new] = ["pack", "per-ingress"].map(|name| builtin(name).unwrap());
    let pinned = push(&tag, old, None).await.unwrap();
    assert_eq!(push(&tag, old, None).await.unwrap(), pinned);

    let fetched = Source::Oci(tag.clone()).fetch(None).await.unwrap();
    let digest = fetched.manifest_digest.unwrap();
    assert!(fetched.bytes == old);
    assert_eq!(pinned, registry.reference(&format!("team/policy@{digest}")));
    assert!(!tag.has_moved(&digest, None).await.unwrap());

    push(&tag, new, None).await.unwrap();
    assert!(tag.has_moved(&digest, None).await.unwrap());
    assert!(!pinned.has_moved(&digest, None).await.unwrap());
    assert!(Source::Oci(tag).fetch(None).await.unwrap().bytes == new);
    assert!(Source::Oci(pinned.clone()).fetch(None).await.unwrap().bytes == old);
    assert_eq!(push(&pinned, old, None).await, Err(FetchError::PushToDigest));
}

#[tokio::test]
async fn a_core_module_is_pushed_as_a_component_in_the_cncf_form() {
    let registry = Registry::start(false);
    let reference = registry.reference("policy:v1");
    assert_eq!(push(&reference, b"text", None).await, Err(FetchError::Unloadable(LoadError::NotWasm)));
    push(&reference, &fs::read(fixtures::BY_LABEL_CORE).unwrap(), None).await.unwrap();

    let digest = format!("sha256:{}", sha256(&fs::read(fixtures::BY_LABEL).unwrap()));
    let manifest = registry.get("policy/manifests/v1").await;
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    assert_eq!(manifest["layers"][0]["digest"], digest);
    let config = registry.get(&format!("policy/blobs/{}", manifest["config"]["digest"].as_str().unwrap())).await;
    assert_eq!((&config["architecture"], &config["os"]), (&json!("wasm"), &json!("wasip2")));
    assert_eq!(config["layerDigests"], json!([digest]));
    assert_eq!(config["component"]["exports"], json!(["berth:policy/decide@1.0.0"]));
}

#[tokio::test]
async fn the_older_layer_type_is_read_and_anything_else_is_explained() {
    let registry = Registry::start(false);
    let older = registry.push_layer("older:v1", "application/vnd.wasm.content.layer.v1+wasm", b"module").await;
    assert_eq!(older.fetch(None).await.unwrap().bytes, b"module");

    let image = registry.push_layer("image:v1", "application/vnd.oci.image.layer.v1.tar", b"tar").await;
    assert!(matches!(image.fetch(None).await, Err(FetchError::NotAPolicy(holds)) if holds.contains("layer.v1.tar")));
    for missing in ["older:v2", "nothing:v1"].map(|rest| registry.reference(rest)) {
        assert_eq!(missing.has_moved("sha256:0", None).await, Err(FetchError::NotFound));
        assert_eq!(Source::Oci(missing).fetch(None).await.unwrap_err(), FetchError::NotFound);
    }
}

#[tokio::test]
async fn a_layer_that_was_changed_in_the_registry_is_rejected() {
    let registry = Registry::start(false);
    let source = registry.push_layer("policy:v1", "application/wasm", b"genuine").await;
    let hex = sha256(b"genuine");
    let blob = registry.folder.path().join(format!("storage/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]));
    fs::write(blob, b"changed").unwrap();
    let error = source.fetch(None).await.unwrap_err();
    assert!(matches!(error, FetchError::WrongDigest { .. }), "{error:?}");
}

#[tokio::test]
async fn a_password_opens_the_registry_and_stays_out_of_the_log() {
    let (log, _guard) = capture_log();
    let registry = Registry::start(true);
    let (reference, policy) = (registry.reference("private:v1"), builtin("pack").unwrap());
    let config = json!({"auths": {&registry.address: {"username": "tester", "password": PASSWORD}}}).to_string();
    let right = Credentials::from_docker_config(config.as_bytes(), &reference).unwrap();
    push(&reference, policy, right.as_ref()).await.unwrap();
    let source = Source::Oci(reference.clone());
    let fetched = source.fetch(right.as_ref()).await.unwrap();
    assert!(fetched.bytes == policy);
    assert!(!reference.has_moved(&fetched.manifest_digest.unwrap(), right.as_ref()).await.unwrap());

    for wrong in [None, Some(&Credentials::basic("tester", "guess"))] {
        assert_eq!(source.fetch(wrong).await.unwrap_err(), FetchError::Denied);
        assert_eq!(reference.has_moved("sha256:0", wrong).await, Err(FetchError::Denied));
        assert_eq!(push(&reference, policy, wrong).await, Err(FetchError::Denied));
    }
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("private") && !log.contains(PASSWORD) && !log.contains("dGVzdGVyOm9wZW4t"));
}
