//! How sources and credentials are written, and fetching from files and URLs.

use std::fs;
use std::sync::Arc;

use berth_sandbox::source::{Credentials, CredentialsError, FetchError, Source, SourceError};
use berth_sandbox::{MAX_MODULE_BYTES, builtin};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::support::sha256;

fn parse(text: &str) -> Result<Source, SourceError> {
    text.replace("DIGEST", &sha256(b"policy")).parse()
}

async fn fetch(text: &str) -> Result<Vec<u8>, FetchError> {
    parse(text).unwrap().fetch(None).await.map(|fetched| fetched.bytes)
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

async fn web_server() -> String {
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        loop {
            answer(listener.accept().await.unwrap().0).await.ok();
        }
    });
    address
}

async fn answer(mut stream: TcpStream) -> std::io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let path = request.split([' ', '?']).nth(1).unwrap_or_default();
    let (head, body) = match path {
        "/policy" => ("200 OK", "policy"),
        "/changed" | "/endless" => ("200 OK", "changed"),
        "/cut" => ("200 OK\r\ncontent-length: 100", "policy"),
        "/moved" => ("302 Found\r\nlocation: /policy", ""),
        "/circle" => ("302 Found\r\nlocation: /circle?token=secret", ""),
        "/broken" => ("500 Oops", request.as_str()),
        _ => ("404 Not Found", ""),
    };
    stream.write_all(format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}").as_bytes()).await?;
    if path == "/endless" {
        tokio::io::copy(&mut tokio::io::repeat(0), &mut stream).await?;
    }
    Ok(())
}

#[test]
fn a_source_displays_as_it_was_written() {
    for text in [
        "builtin:pack",
        "./policies/a b:c.wasm",
        "configmap://berth/policy/policy.wasm.gz",
        "oci://registry.example/team/policy:v1",
        "oci://localhost:5000/policy@sha256:DIGEST",
        "https://files.example/policy.wasm#sha256=DIGEST",
        "http://[::1]:8000/policy.wasm#sha256=DIGEST",
    ] {
        assert_eq!(parse(text).unwrap().to_string(), text.replace("DIGEST", &sha256(b"policy")));
    }
    assert_eq!(Source::default().to_string(), "builtin:by-certificate");
}

#[test]
fn a_bad_source_is_explained() {
    for (text, expected) in [
        ("", SourceError::Unknown),
        ("s3://bucket/policy", SourceError::Unknown),
        ("builtin:nope", SourceError::Builtin("nope".into())),
        ("configmap://berth/policy", SourceError::ConfigMap),
        ("configmap://berth/../key", SourceError::ConfigMap),
        ("oci://team/policy:v1", SourceError::Oci("the registry is missing".into())),
        ("oci://user:secret@registry.example/policy", SourceError::Password),
        ("https://user:secret@files.example/policy#sha256=DIGEST", SourceError::Password),
        ("https://files.example/policy", SourceError::Unpinned),
        ("https://files.example/policy#sha256=abc", SourceError::Unpinned),
        ("http://files.example/policy#sha256=DIGEST", SourceError::PlainHttp),
        ("http://127.0.0.1.files.example/policy#sha256=DIGEST", SourceError::PlainHttp),
    ] {
        assert_eq!(parse(text), Err(expected), "{text}");
    }
    assert!(parse("builtin:nope").unwrap_err().to_string().contains("by-certificate, per-ingress"));
}

#[test]
fn secrets_cannot_be_printed() {
    let source = parse("https://files.example/policy?token=secret#sha256=DIGEST").unwrap();
    let shown = format!("{source} {source:?} {:?}", Credentials::basic("secret", "secret"));
    assert!(shown.contains("files.example/policy?...") && !shown.contains("secret"), "{shown}");
}

#[test]
fn the_closest_entry_of_a_docker_configuration_counts() {
    let find = |config: &str, reference: &str| {
        Credentials::from_docker_config(config.as_bytes(), &format!("oci://{reference}").parse().unwrap())
    };
    let config = r#"{"auths": {
        "https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="},
        "registry.example": {"username": "all", "password": "1"},
        "registry.example/team": {"username": "team", "password": "2"},
        "helper.example": {},
        "broken.example": {"auth": "secret"}}}"#;
    assert_eq!(find(config, "docker.io/me/policy"), Ok(Some(Credentials::basic("hub", "a:b"))));
    assert_eq!(find(config, "registry.example/team/policy"), Ok(Some(Credentials::basic("team", "2"))));
    assert_eq!(find(config, "registry.example/teamwork/policy"), Ok(Some(Credentials::basic("all", "1"))));
    for other in ["registry.example:5000/policy", "evil-registry.example/policy", "helper.example/policy"] {
        assert_eq!(find(config, other), Ok(None), "{other}");
    }
    assert_eq!(find(config, "broken.example/policy"), Err(CredentialsError::Encoding));
    assert!(matches!(find("secret", "registry.example/policy"), Err(CredentialsError::NotJson { line: 1, .. })));
}

#[tokio::test]
async fn files_and_builtins_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("policy.wasm").display().to_string();
    assert!(matches!(fetch(&path).await, Err(FetchError::File(_))));
    assert!(matches!(fetch(folder.path().to_str().unwrap()).await, Err(FetchError::File(_))));
    fs::write(&path, "policy").unwrap();
    assert_eq!(fetch(&path).await.unwrap(), b"policy");
    fs::File::create(&path).unwrap().set_len(MAX_MODULE_BYTES as u64 + 1).unwrap();
    assert_eq!(fetch(&path).await.err(), Some(FetchError::TooLarge));

    assert!(fetch("builtin:pack").await.unwrap() == builtin("pack").unwrap());
    assert_eq!(fetch("configmap://a/b/c").await, Err(FetchError::NeedsCluster));
}

#[tokio::test]
async fn a_download_is_verified_and_bounded() {
    let address = web_server().await;
    let get = async |path: &str| fetch(&format!("http://{address}/{path}?token=secret#sha256=DIGEST")).await;
    assert_eq!(get("policy").await.unwrap(), b"policy");
    assert_eq!(get("moved").await.unwrap(), b"policy");
    assert!(matches!(get("changed").await, Err(FetchError::WrongDigest { .. })));
    assert_eq!(get("endless").await.err(), Some(FetchError::TooLarge));
    assert_eq!(get("missing").await, Err(FetchError::NotFound));
    assert_eq!(get("broken").await, Err(FetchError::Refused("HTTP 500".into())));
    assert_eq!(get("circle").await, Err(FetchError::Transfer("too many redirects".into())));
    assert!(matches!(get("cut").await, Err(FetchError::Transfer(cause)) if !cause.contains("secret")));
}

#[tokio::test]
async fn a_certificate_that_nobody_vouches_for_is_rejected() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = made.signing_key.serialize_der().try_into().unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let acceptor = TlsAcceptor::from(Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key).unwrap()));
    let (listener, address) = listen().await;
    tokio::spawn(async move { acceptor.accept(listener.accept().await.unwrap().0).await.ok() });
    let error = fetch(&format!("https://{address}/policy#sha256=DIGEST")).await.unwrap_err();
    assert!(matches!(&error, FetchError::Transfer(cause) if cause.contains("certificate")), "{error}");
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let (listener, address) = listen().await;
    for text in [format!("http://{address}/policy#sha256=DIGEST"), format!("oci://{address}/policy")] {
        let fetching = tokio::spawn(async move { fetch(&text).await });
        let (mut connection, _) = listener.accept().await.unwrap();
        BufReader::new(&mut connection).read_line(&mut String::new()).await.unwrap();
        tokio::time::pause();
        assert_eq!(fetching.await.unwrap(), Err(FetchError::TimedOut));
        tokio::time::resume();
    }
}
