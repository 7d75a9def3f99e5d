//! Pulls from a stand-in for the registries that hand out bearer tokens and keep layers on another server.

use std::sync::{Arc, Mutex};

use berth_sandbox::source::{Credentials, FetchError, OciReference, Source};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{capture_log, sha256};

const TOKEN: &str = "short-lived-token";
/// `tester:open-sesame`
const BASIC: &str = "Basic dGVzdGVyOm9wZW4tc2VzYW1l";
/// As a body, it never ends.
const ENDLESS: &str = "endless";

/// Its target and its Authorization header.
type Request = (String, String);
/// A status with any headers, and a body.
type Reply = (String, String);

struct Server {
    address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

async fn serve(reply: impl Fn(&str, &Request) -> Reply + Send + Sync + 'static) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = Server { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
    let (address, requests) = (server.address.clone(), server.requests.clone());
    let reply = Arc::new(move |request: Request| {
        requests.lock().unwrap().push(request.clone());
        reply(&address, &request)
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream, reply.clone()));
        }
    });
    server
}

async fn answer(mut stream: TcpStream, reply: Arc<impl Fn(Request) -> Reply>) -> std::io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let target = lines.next_line().await?.unwrap_or_default().split(' ').nth(1).unwrap_or_default().to_owned();
    let mut authorization = String::new();
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        authorization.extend(line.strip_prefix("authorization: "));
    }
    let (head, body) = reply((target, authorization));
    stream.write_all(format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}").as_bytes()).await?;
    if body == ENDLESS {
        tokio::io::copy(&mut tokio::io::repeat(b' '), &mut stream).await?;
    }
    Ok(())
}

fn ok(body: impl ToString) -> Reply {
    ("200 OK".to_owned(), body.to_string())
}

fn challenge(realm: &str) -> Reply {
    (format!("401 Unauthorized\r\nwww-authenticate: Bearer realm=\"{realm}\",service=\"test\""), ENDLESS.to_owned())
}

fn manifest(digest: &str) -> String {
    let layer = json!({"mediaType": "application/wasm", "digest": digest, "size": 6});
    json!({"schemaVersion": 2, "config": layer, "layers": [layer]}).to_string()
}

fn good_manifest() -> String {
    manifest(&format!("sha256:{}", sha256(b"policy")))
}

/// The repository `public` needs a token too, but gives one to anybody.
async fn registry(storage: &Server) -> Server {
    let storage = format!("307 Temporary Redirect\r\nlocation: http://{}/layer?signature=hush", storage.address);
    serve(move |own, (target, authorization)| match target.as_str() {
        "/token?scope=repository%3Apublic%3Apull&service=test" => ok(json!({"access_token": TOKEN})),
        "/token?scope=repository%3Aprivate%3Apull&service=test" if authorization == BASIC => {
            ok(json!({"token": TOKEN}))
        }
        _ if *authorization != format!("Bearer {TOKEN}") => challenge(&format!("http://{own}/token")),
        _ if target.contains("/manifests/") => ok(good_manifest()),
        _ => (storage.clone(), String::new()),
    })
    .await
}

fn reference(server: &Server, rest: &str) -> OciReference {
    format!("oci://{}/{rest}", server.address).parse().unwrap()
}

async fn pull(server: &Server, rest: &str, password: Option<&str>) -> Result<Vec<u8>, FetchError> {
    let credentials = password.map(|password| Credentials::basic("tester", password));
    Source::Oci(reference(server, rest)).fetch(credentials.as_ref()).await.map(|fetched| fetched.bytes)
}

#[tokio::test]
async fn a_token_opens_the_registry_and_goes_nowhere_else() {
    let (log, _guard) = capture_log();
    let storage = serve(|_, _| ok("policy")).await;
    let registry = registry(&storage).await;
    assert_eq!(pull(&registry, "public", None).await.unwrap(), b"policy");
    assert_eq!(pull(&registry, "private:v1", Some("open-sesame")).await.unwrap(), b"policy");
    for wrong in [None, Some("guess")] {
        assert_eq!(pull(&registry, "private:v1", wrong).await, Err(FetchError::Denied));
    }
    let unsigned = ("/layer?signature=hush".to_owned(), String::new());
    assert_eq!(*storage.requests.lock().unwrap(), [unsigned.clone(), unsigned]);
    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains("127.0.0.1"), "{log}");
    assert!(![TOKEN, BASIC, "hush"].iter().any(|secret| log.contains(secret)), "{log}");
}

#[tokio::test]
async fn a_digest_is_worked_out_where_the_registry_tells_none_and_checked_where_it_is_named() {
    let registry = registry(&serve(|_, _| ok("policy")).await).await;
    let [right, wrong] = [good_manifest(), manifest("")].map(|json| format!("sha256:{}", sha256(json.as_bytes())));
    let tag = reference(&registry, "public:v1");
    assert_eq!((tag.has_moved(&right, None).await, tag.has_moved(&wrong, None).await), (Ok(false), Ok(true)));
    assert_eq!(pull(&registry, &format!("public@{right}"), None).await.unwrap(), b"policy");
    let error = pull(&registry, &format!("public@{wrong}"), None).await;
    assert_eq!(error, Err(FetchError::WrongDigest { expected: wrong, actual: right }));
}

#[tokio::test]
async fn a_challenge_from_the_server_with_the_layers_is_not_answered() {
    let storage = serve(|own, _| challenge(&format!("http://{own}/token"))).await;
    assert_eq!(pull(&registry(&storage).await, "private", Some("open-sesame")).await, Err(FetchError::Denied));
    assert_eq!(storage.requests.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn no_answer_of_a_registry_is_read_without_bound() {
    let registry = serve(|own, (target, _)| match target.split(['/', '?']).collect::<Vec<_>>()[1..] {
        ["v2", "token", ..] => challenge(&format!("http://{own}/endless")),
        ["v2", "error", ..] => ("500 Oops".to_owned(), ENDLESS.to_owned()),
        ["v2", "layer", "manifests", _] => ok(good_manifest()),
        ["v2", "path", ..] => ok(manifest("../../elsewhere")),
        _ => ok(ENDLESS),
    })
    .await;
    for (repository, expected) in [
        ("manifest", FetchError::Malformed("manifest")),
        ("token", FetchError::Malformed("token")),
        ("error", FetchError::Refused("HTTP 500".to_owned())),
        ("layer", FetchError::TooLarge),
        ("path", FetchError::Malformed("manifest")),
    ] {
        assert_eq!(pull(&registry, repository, None).await.err(), Some(expected), "{repository}");
    }
}
