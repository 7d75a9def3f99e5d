//! Every test that the docs name, as `target::module::test`, exists.

use std::fs;
use std::path::{Path, PathBuf};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

/// The folders that hold a test target's `main.rs`.
fn targets() -> Vec<PathBuf> {
    let root = repository();
    let crates = entries(&root.join("host")).chain(entries(&root.join("tests"))).map(|one| one.join("tests"));
    let parents = crates.chain([root.join("tests"), root.join("tests/e2e")]);
    parents.flat_map(|parent| entries(&parent)).filter(|folder| folder.join("main.rs").is_file()).collect()
}

/// The paths in backticks that are all in lower case, and are not those of an item in a crate.
fn names(page: &str) -> Vec<&str> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
    let is_name = |text: &&str| text.split("::").count() >= 3 && text.split("::").all(is_word);
    let is_item = |text: &str| ["berth_", "crate::", "std::", "tokio::"].iter().any(|start| text.starts_with(start));
    let quoted = page.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
    quoted.filter(is_name).filter(|text| !is_item(text) && *text != "target::module::test").collect()
}

fn exists(name: &str) -> bool {
    let parts: Vec<_> = name.split("::").collect();
    let [target, modules @ .., test] = &parts[..] else { return false };
    let modules = targets().into_iter().filter(|one| one.ends_with(target)).map(|one| one.join(modules.join("/")));
    let files = modules.flat_map(|module| [module.with_extension("rs"), module.join("mod.rs")]);
    files.filter_map(|file| fs::read_to_string(file).ok()).any(|source| {
        let before = source.split_once(&format!("fn {test}(")).map(|(before, _)| before);
        let attributes = before.and_then(|before| before.rsplit("\n\n").next()).unwrap_or_default();
        attributes.contains("#[test]") || attributes.contains("#[tokio::test")
    })
}

#[test]
fn every_test_that_a_page_names_exists() {
    let pages = entries(&repository().join("docs")).chain([repository().join("README.md")]);
    let (mut named, mut missing) = (0, Vec::new());
    for page in pages.filter(|page| page.extension().is_some_and(|it| it == "md")) {
        for name in names(&fs::read_to_string(&page).unwrap()) {
            named += 1;
            missing.extend((!exists(name)).then(|| format!("{}: {name}", page.file_name().unwrap().display())));
        }
    }
    assert!(named > 0 && missing.is_empty(), "of {named} names, these are no tests: {missing:#?}");
}

#[test]
fn a_wrong_target_module_or_function_is_noticed() {
    assert_eq!(names("`a::b::c`, `Fault::error`, a::b::d and `berth_core::plan::plan`"), ["a::b::c"]);
    assert!(exists("plan::budgets::a_pin_holds_the_whole_plan"));
    for name in [
        "build::budgets::a_pin_holds_the_whole_plan",
        "plan::faults::a_pin_holds_the_whole_plan",
        "plan::budgets::a_pin_holds",
        "plan::budgets::four_on_one",
    ] {
        assert!(!exists(name), "{name}");
    }
}
