//! Help, completions, colour and progress.

use std::process::Command;

use berth_testbed::{Berth, Output, assert_mentions};

use crate::BERTH;
use crate::tools::{repository, run};

const ESCAPE: char = '\u{1b}';
const RED: &str = "\u{1b}[31m";
const CLEAR_LINE: &str = "\u{1b}[2K";

/// `streams` is `both` or `stderr`. What the terminal shows is in `stderr`.
async fn on_terminal(streams: &str, no_color: &str, arguments: &[&str]) -> Output {
    let driver = repository("tests/e2e/operating/on_terminal.py");
    let python = run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]), "");
    let berth = Berth::new(python.trim());
    berth.env("TERM", "xterm").env("NO_COLOR", no_color);
    berth.command(&[&[driver.to_str().unwrap(), streams, BERTH], arguments].concat()).await
}

fn section<'a>(help: &'a str, title: &str) -> Vec<&'a str> {
    let lines = help.lines().skip_while(|line| *line != title).skip(1);
    lines.take_while(|line| !line.is_empty()).collect()
}

#[tokio::test]
async fn every_command_has_examples_and_they_parse() {
    let berth = Berth::new(BERTH);
    let (mut commands, mut seen) = (vec![Vec::<String>::new()], 0);
    while let Some(command) = commands.pop() {
        let words: Vec<_> = command.iter().map(String::as_str).collect();
        let help = berth.command(&[&words[..], &["--help"]].concat()).await.success();
        let names = section(&help, "Commands:").into_iter().filter(|line| !line.starts_with("   "));
        let names = names.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        commands.extend(names.map(|name| [&command[..], &[name.to_owned()]].concat()));

        let examples = section(&help, "Examples:");
        assert!(!examples.is_empty(), "{help}");
        for example in examples {
            let arguments = shlex::split(example.split(['|', '>']).next().unwrap()).unwrap();
            assert!(arguments[0] == "berth" && arguments[1..].starts_with(&command), "{example}");
            let parsed = berth_controller::cli::parse(arguments.into_iter().map(Into::into).collect());
            parsed.map(drop).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
        seen += 1;
    }
    assert!(seen >= 17, "{seen}");
}

#[tokio::test]
async fn bash_completes_commands_flags_and_values() {
    let berth = Berth::new(BERTH);
    let script = berth.command(&["completions", "bash"]).await.success();
    for (typed, offered) in
        [("doc", "doctor"), ("policy appr", "approve"), ("run --log-f", "--log-format"), ("plan -o m", "mermaid")]
    {
        let ask = format!(
            "{script}\nCOMP_WORDS=(berth {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _berth berth \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        assert_eq!(run(&mut Command::new("bash"), &ask).trim(), offered);
    }
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert_mentions(berth.command(&["completions", shell]).await.success(), &["doctor", "log-format"]);
    }
    assert_eq!(berth.command(&["completions", "teletype"]).await.status, Some(2));
}

#[tokio::test]
async fn colour_is_only_for_a_terminal_that_wants_it() {
    let coloured = on_terminal("both", "", &["doctor"]).await;
    assert_eq!(coloured.status, Some(1), "{coloured:?}");
    assert_mentions(&coloured.stderr, &[&format!("{RED}FAILED")]);
    let plain = on_terminal("both", "1", &["doctor"]).await.stderr;
    assert!(plain.contains("FAILED") && !plain.contains(RED), "{plain:?}");
    let piped = on_terminal("stderr", "", &["doctor"]).await.stdout;
    assert!(piped.contains("FAILED") && !piped.contains(ESCAPE), "{piped:?}");

    let noisy = r#"{"behaviour": "trap"}"#;
    let examples = repository("deploy/examples/plain.yaml");
    let policy = berth_sandbox::fixtures::MISBEHAVING;
    let logging = ["plan", "-f", examples.to_str().unwrap(), "--policy", policy, "--policy-settings", noisy];
    assert_mentions(&on_terminal("stderr", "", &logging).await.stderr, &[&format!("{RED}ERROR")]);
    let plain = on_terminal("stderr", "1", &logging).await.stderr;
    assert!(plain.contains("ERROR") && !plain.contains(RED), "{plain:?}");
    let berth = Berth::new(BERTH);
    let piped = berth.env("TERM", "xterm").env("NO_COLOR", "").command(&logging).await.stderr;
    assert!(piped.contains("ERROR") && !piped.contains(ESCAPE), "{piped:?}");
}

#[tokio::test]
async fn progress_shows_on_a_terminal_and_leaves_nothing_behind() {
    let examples = repository("deploy/examples/plain.yaml");
    let plan = ["plan", "-f", examples.to_str().unwrap(), "-o", "json"];
    let berth = Berth::new(BERTH);
    let piped = berth.env("TERM", "xterm").command(&plan).await;
    assert_eq!(piped.stderr, "");

    let watched = on_terminal("stderr", "", &plan).await;
    assert_mentions(&watched.stderr, &["loading the policy", "planning"]);
    assert!(watched.stderr.ends_with(CLEAR_LINE), "{watched:?}");
    let piped = piped.success();
    assert_eq!(watched.success(), piped);

    let together = on_terminal("both", "", &plan).await.stderr;
    assert_eq!(together.rsplit(CLEAR_LINE).next().unwrap().replace("\r\n", "\n"), piped);
}
