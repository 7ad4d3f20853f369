//! The skills that ship in the binary, and the Open Capability Manifest that is generated from each.

use serde::Deserialize;
use serde_json::json;

pub(super) const SKILL_FILE: &str = "SKILL.md";
pub(super) const MANIFEST_FILE: &str = "ocm.json";

macro_rules! skills {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../../../../plugin/skills/", $name, "/SKILL.md")))),+]
    };
}

/// Each skill's name and text.
pub(super) const SKILLS: [(&str, &str); 3] = skills!("autopilot-loop", "autonomous-loops", "evolver");

#[derive(Deserialize)]
struct FrontMatter {
    name: String,
    description: String,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    domains: String,
    tags: String,
    example: String,
}

/// The manifest of a skill, or none if its front matter is not like that of ours.
pub(super) fn manifest(skill: &str) -> Option<String> {
    let (front, instructions) = skill.strip_prefix("---\n")?.split_once("\n---\n")?;
    let FrontMatter { name, description, metadata } = serde_saphyr::from_str(front).ok()?;
    let list = |words: &str| words.split(", ").map(str::to_owned).collect::<Vec<_>>();
    let manifest = json!({
        "ocm": "1",
        "id": format!("ratchet/{name}"),
        "kind": "skill",
        "name": name,
        "publisher": "ratchet",
        "description": description,
        "capabilities": { "domains": list(&metadata.domains), "tags": list(&metadata.tags), "languages": ["en"] },
        "examples": [metadata.example],
        // An estimate, at four bytes a token.
        "cost": { "context_tokens": skill.len().div_ceil(4) },
        "instructions": instructions.trim(),
    });
    Some(format!("{manifest:#}\n"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn the_plugin_is_current() {
        let plugin = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../plugin");
        let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
        let mut stale = Vec::new();
        for (name, text) in SKILLS {
            let (file, manifest) =
                (plugin.join("skills").join(name).join(MANIFEST_FILE), manifest(text).unwrap());
            if read(&file) != manifest {
                std::fs::write(file, manifest).unwrap();
                stale.push(name);
            }
        }
        assert!(stale.is_empty(), "the manifests of {stale:?} were stale and are written anew: commit them");
        let version = format!("\"version\": \"{}\"", env!("CARGO_PKG_VERSION"));
        assert!(read(&plugin.join(".claude-plugin/plugin.json")).contains(&version));
    }
}
