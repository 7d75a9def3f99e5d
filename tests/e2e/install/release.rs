//! The archive, the image and an installed binary, each at work outside the checkout.
//!
//! They are made of the debug binary, unless `make test-release` names the real ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use berth_simulator::Config;
use berth_testbed::json::{items, text};
use berth_testbed::{Bed, Berth, Download, Proxy, Registry, deploy, scratch_folder, tool};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::BERTH;
use crate::helm::{WEB, of_kind, serve};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A bare environment keeps out the flags of a `make` that runs the tests, and any registry's credentials.
fn bare(program: impl AsRef<Path>, home: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "BERTH_TOOLS"));
    command.env("HOME", home).current_dir(home);
    command
}

fn make(home: &Path, binary: &Path, dist: &Path, arguments: &[&str]) {
    let paths = [format!("BINARY={}", binary.display()), format!("DIST={}", dist.display())];
    output(bare("make", home).args(["-C", REPOSITORY]).args(paths).args(arguments));
}

/// The folder with what this target makes.
fn made(home: &Path, target: &str) -> PathBuf {
    std::env::var_os("BERTH_TEST_DIST").map(PathBuf::from).unwrap_or_else(|| {
        make(home, Path::new(BERTH), &home.join("dist"), &[target]);
        home.join("dist")
    })
}

/// A program that runs these words in `folder`.
fn launcher(folder: &Path, words: &[String]) -> PathBuf {
    let (path, words) = (folder.join("launch"), words.join("' '"));
    fs::write(&path, format!("#!/bin/sh\ncd '{}' && exec '{words}' \"$@\"\n", folder.display())).unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

async fn assert_does_the_main_job(launcher: &Path, examples: &Path) {
    let plan = ["plan", "--strict", "-o", "json", "-f", examples.to_str().unwrap()];
    let plan: Value = serde_json::from_str(&Berth::new(launcher).command(&plan).await.success()).unwrap();
    assert_eq!(plan["loadBalancersAfter"], 2);

    let bed = Bed::new(launcher, Config::quick()).await;
    // By name, so that the C library has to look it up.
    bed.berth.env("AWS_ENDPOINT_URL", bed.server.endpoint().replace("127.0.0.1", "localhost")).start(&[]);
    bed.service("shop", "web", 80, 1).await;
    serve(&bed, WEB, "berth").await;
}

#[tokio::test]
async fn the_archive_matches_its_checksum_and_its_binary_and_chart_work() {
    let folder = scratch_folder();
    let (home, dist) = (folder.path(), made(folder.path(), "dist"));
    let checked = output(bare("sha256sum", &dist).args(["--check", "SHA256SUMS"]));
    let mut archives = checked.lines().filter_map(|line| line.strip_suffix(".tar.gz: OK"));
    let name = archives.find(|name| name.starts_with(&format!("berth-{VERSION}-linux-"))).unwrap();
    output(bare("tar", home).arg("-xzf").arg(dist.join(format!("{name}.tar.gz"))));

    let root = home.join(name);
    assert!(root.join("LICENSE").is_file() && root.join("deploy/iam/controller.json").is_file());
    let chart = root.join("deploy/chart").display().to_string();
    let rendered =
        deploy::client("helm", None, &["template", &chart, "--include-crds", "--set=image.repository=a"]).unwrap();
    assert!(rendered.contains("kind: Deployment") && rendered.contains("kind: CustomResourceDefinition"));
    assert_does_the_main_job(&launcher(&root, &["./berth".into()]), Path::new("deploy/examples")).await;
}

#[tokio::test]
async fn an_installed_binary_needs_nothing_beside_it() {
    let folder = scratch_folder();
    let installed = std::env::var_os("BERTH_TEST_INSTALLED").unwrap_or(BERTH.into());
    fs::copy(installed, folder.path().join("berth")).unwrap();
    assert_does_the_main_job(&launcher(folder.path(), &["./berth".into()]), &deploy::path("examples")).await;
}

/// Runs the image's entry point with its own loader and libraries, which takes no privilege, unlike a chroot.
fn in_image(root: &Path, program: &Path) -> PathBuf {
    let libraries = output(bare("find", root).arg(root).args(["-name", "*.so*", "-type", "f"]));
    let loader = libraries.lines().find(|path| path.contains("/ld-linux")).unwrap();
    let folders: Vec<_> = libraries.lines().map(|path| path.rsplit_once('/').unwrap().0).collect();
    let words = [loader, "--library-path", &folders.join(":")].map(String::from);
    let loaded = output(bare(loader, root).args(&words[1..]).arg("--list").arg(program));
    for line in loaded.lines().filter(|line| line.contains('/')) {
        assert!(line.contains(root.to_str().unwrap()), "the image lacks {line}");
    }
    launcher(root, &[&words[..], &[program.display().to_string()]].concat())
}

async fn assert_verifies_tls(launcher: &Path, bundle: &Path) {
    const HOST: &str = "policies.invalid";
    let policy = berth_sandbox::builtin("pack").unwrap();
    let download = Download::start(policy, "").await;
    let proxy = Proxy::start(&[HOST], download.url().trim_start_matches("http://").trim_end_matches('/')).await;
    let (berth, url) =
        (Berth::new(launcher), format!("https://{HOST}/p.wasm#sha256={}", hex::encode(Sha256::digest(policy))));
    berth.env("HTTPS_PROXY", &proxy.url).env("SSL_CERT_FILE", bundle);

    let distrusted = berth.command(&["policy", "inspect", &url]).await;
    assert!(distrusted.stderr.contains("UnknownIssuer"), "{}", distrusted.stderr);
    fs::write(bundle, [fs::read(bundle).unwrap(), fs::read(proxy.authority()).unwrap()].join(&b'\n')).unwrap();
    assert!(berth.command(&["policy", "inspect", &url]).await.success().contains("pack"));
}

fn assert_agrees_with_the_dockerfile_and_the_chart(settings: &Value) {
    let variables = items(&settings["Env"]).iter().map(|variable| format!("ENV {}\n", text(variable)));
    let ending = format!(
        "USER {}\n{}ENTRYPOINT {}\n",
        text(&settings["User"]),
        String::from_iter(variables),
        settings["Entrypoint"]
    );
    assert!(include_str!("../../../Dockerfile").ends_with(&ending), "{ending}");
    let chart = deploy::render(&serde_json::json!({})).unwrap();
    let context = &of_kind(&chart, "Deployment")["spec"]["template"]["spec"]["securityContext"];
    assert_eq!(settings["User"], format!("{}:{}", context["runAsUser"], context["runAsGroup"]));
}

#[tokio::test]
async fn the_image_is_reproducible_and_works_when_pulled_from_a_registry() {
    let (folder, registry) = (scratch_folder(), Registry::start(true).await);
    let (home, dist) = (folder.path(), made(folder.path(), "image"));
    let crane = |arguments: &[&str]| output(bare(tool("crane").unwrap(), home).args(arguments));
    let [first, second] = ["first", "second"].map(|tag| format!("{}/berth:{tag}", registry.address()));
    crane(&["auth", "login", registry.address(), "-u", Registry::USER, "-p", Registry::PASSWORD]);
    crane(&["push", dist.join("image").to_str().unwrap(), &first]);
    crane(&["validate", "--remote", &first]);

    let root = home.join("root");
    fs::create_dir(&root).unwrap();
    crane(&["export", &first, "root.tar"]);
    output(bare("tar", &root).args(["-xf", "../root.tar"]));
    let settings = serde_json::from_str::<Value>(&crane(&["config", &first])).unwrap()["config"].take();
    assert_agrees_with_the_dockerfile_and_the_chart(&settings);
    let inside = |path: &str| root.join(path.trim_start_matches('/'));
    let program = inside(text(&settings["Entrypoint"][0]));

    make(home, &program, &home.join("again"), &["image", &format!("PUSH={second}")]);
    assert_eq!(crane(&["digest", &first]), crane(&["digest", &second]));

    let launcher = in_image(&root, &program);
    let bundle = items(&settings["Env"]).iter().find_map(|variable| text(variable).strip_prefix("SSL_CERT_FILE="));
    assert_verifies_tls(&launcher, &inside(bundle.unwrap())).await;
    assert_does_the_main_job(&launcher, &deploy::path("examples")).await;
}
