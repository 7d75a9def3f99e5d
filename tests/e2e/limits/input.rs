//! Each reader refuses what is past its limits, within a bound on the process's memory.

use std::io::Write;
use std::path::Path;

use berth_testbed::{Berth, Output, scratch_folder};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

const BERTH: &str = env!("CARGO_BIN_EXE_berth");
/// The kernel refuses the process more data than this, and it then aborts.
const MEMORY_KIB: usize = 768 << 10;

struct Confined {
    shell: Berth,
    folder: TempDir,
}

impl Confined {
    fn new() -> Self {
        let shell = Berth::new("/bin/sh");
        // Stacks count as data, and there would be one for each core.
        shell.env("TOKIO_WORKER_THREADS", "2").env("RAYON_NUM_THREADS", "2");
        Self { shell, folder: scratch_folder() }
    }

    /// `before` is shell text, such as the start of a pipe.
    async fn run(&self, before: &str, arguments: &[&str]) -> Output {
        let script = format!(r#"ulimit -d {MEMORY_KIB} && {before} exec "$0" "$@""#);
        self.shell.command(&[&["-c", &script, BERTH], arguments].concat()).await
    }

    async fn refuses(&self, arguments: &[&str], parts: &[&str]) {
        assert_refused(&self.run("", arguments).await, parts);
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Four gibibytes that take no room on disk.
    fn huge_file(&self, name: &str) -> String {
        let path = self.file(name, "");
        std::fs::File::options().write(true).open(Path::new(&path)).unwrap().set_len(4 << 30).unwrap();
        path
    }
}

#[track_caller]
fn assert_refused(output: &Output, parts: &[&str]) {
    let said: String = output.stderr.chars().take(2000).collect();
    assert_eq!(output.status, Some(2), "expected {parts:?}: {said}");
    assert!(parts.iter().all(|part| said.contains(part)), "{parts:?} is missing from: {said}");
    assert!(output.stderr.len() < 1 << 20, "the message is as long as the input");
}

/// Each level has nine aliases of the one before.
fn aliases(levels: usize, leaf: &str) -> String {
    let level = |n: usize| format!("k{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    format!("k0: &a0 {leaf}\n{}", (1..=levels).map(level).collect::<String>())
}

#[tokio::test]
async fn every_reader_of_yaml_has_limits_on_size_depth_and_aliases() {
    let confined = Confined::new();
    let readers: [(&[&str], &str); 3] = [
        (&["plan", "-f"], "64 MiB"),
        (&["run", "--config"], "1 MiB"),
        (&["policy", "test", "builtin:per-ingress"], "16 MiB"),
    ];
    let indented: String = (0..500).map(|level| format!("{}a:\n", " ".repeat(level))).collect();
    let texts = [
        (aliases(30, "x"), "aliases expand past the limit"),
        (aliases(4, &"x".repeat(100_000)), "aliases expand past the limit"),
        ("[".repeat(500_000), "nested more than 100 levels"),
        (format!("a: {}", "{a: ".repeat(100_000)), "nested more than 100 levels"),
        ("- ".repeat(100_000), "nested more than 100 levels"),
        (indented, "nested more than 100 levels"),
    ];
    for (command, size) in readers {
        let path = confined.huge_file("huge.yaml");
        confined.refuses(&[command, &[&path]].concat(), &[&path, &format!("larger than {size}")]).await;
        for (text, message) in &texts {
            let path = confined.file("input.yaml", text);
            confined.refuses(&[command, &[&path]].concat(), &[&path, message]).await;
        }
    }
    assert_refused(&confined.run("yes 'kind: Secret' |", &["plan", "-f", "-"]).await, &["standard input", "64 MiB"]);
}

#[tokio::test]
async fn small_values_cannot_add_up_to_gigabytes() {
    let confined = Confined::new();
    let path = confined.file("many.json", format!("[{}0]", r#"{"a":0},"#.repeat(4_000_000)));
    confined.refuses(&["plan", "-f", &path], &[&path, "more than 2000000 keys and values"]).await;

    // Each of these repeats a long text for every one of many small values.
    let (long, many) = ("x".repeat(1 << 20), |item: &str| vec![item; 20_000].join(","));
    let head = r#""apiVersion":"networking.k8s.io/v1","kind":"Ingress""#;
    for text in [
        format!(r#"{{{head},"metadata":{{"name":"{long}"}},"spec":{{"{long}":[{}]}}}}"#, many(r#""{{""#)),
        format!(r#"{{"apiVersion":"{long}","kind":"IngressList","items":[{}]}}"#, many("{}")),
    ] {
        let path = confined.file("long.json", text);
        confined.refuses(&["plan", "-f", &path], &[&path, "Ingress"]).await;
    }
}

#[tokio::test]
async fn a_snapshot_has_limits_too() {
    let confined = Confined::new();
    let wrapped = |state: String| format!(r#"{{"apiVersion":"berth.dev/v1alpha1","kind":"Snapshot","state":{state}}}"#);
    for (path, message) in [
        (confined.huge_file("huge.json"), "larger than 256 MiB"),
        (confined.file("deep.json", wrapped("[".repeat(500_000))), "nested more than 100 levels"),
        (confined.file("many.json", wrapped(format!("[{}0]", "0,".repeat(10_000_000)))), "more than 10000000 keys"),
    ] {
        confined.refuses(&["plan", "--snapshot", &path], &[&path, message]).await;
    }
}

/// Answers every request with a body that never ends.
async fn serve_endlessly(listener: TcpListener) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            request.push(stream.read_u8().await.unwrap());
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").await.unwrap();
        while stream.write_all(&[0; 1 << 16]).await.is_ok() {}
    }
}

#[tokio::test]
async fn a_policy_is_cut_off_at_its_size_whether_read_inflated_or_downloaded() {
    let confined = Confined::new();
    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all(&vec![0; 1 << 20]).unwrap();
    let bomb = confined.file("bomb.wasm.gz", member.finish().unwrap().repeat(4096));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = listener.local_addr().unwrap();
    tokio::spawn(serve_endlessly(listener));

    for (source, message) in [
        (confined.huge_file("huge.wasm"), "larger than 64 MiB"),
        (bomb, "larger than 64 MiB"),
        (format!("http://{server}/policy.wasm#sha256={}", "0".repeat(64)), "larger than 64 MiB"),
        (format!("oci://{server}/policy:latest"), "manifest is malformed or too large"),
    ] {
        confined.refuses(&["policy", "inspect", &source], &[message]).await;
    }
}
