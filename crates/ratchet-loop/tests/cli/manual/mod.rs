//! The generated pages are current, and the links between pages lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[test]
fn the_reference_pages_are_current() {
    for page in ["cli", "settings"] {
        let generated = crate::env().ratchet(&["reference", page]).expect(0).stdout;
        let stored = fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
        assert!(generated == stored, "run `cargo run -- reference {page} > docs/{page}.md`");
    }
}

#[test]
fn links_between_pages_lead_to_files() {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain(["README.md", "ARCHITECTURE.md"].map(|name| repository().join(name)));
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        for target in prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let exists = target.starts_with("http") || page.with_file_name(target).exists();
            assert!(exists, "{} links to {target}", page.display());
        }
    }
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    let env = crate::env();
    env.ratchet(&["completions", "bash"]).expect(0).says("--max-iterations");
    env.ratchet(&["man"]).expect(0).says(".TH ratchet").says(r"\-\-max\-iterations");
}
