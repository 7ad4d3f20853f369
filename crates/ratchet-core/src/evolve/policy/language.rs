//! Refuses by name a language whose rules cannot be checked.

use std::path::Path;

use super::{Language, Refusal, Rule};

pub fn language_of(path: &str) -> Result<Language, Refusal> {
    let path = Path::new(path);
    Language::of_path(path).ok_or_else(|| {
        let ending = path.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
        let name = match ending {
            "java" => "Java",
            "kt" | "kts" => "Kotlin",
            "scala" => "Scala",
            "rb" => "Ruby",
            "php" => "PHP",
            "c" | "h" => "C",
            "cc" | "cpp" | "cxx" | "hpp" => "C++",
            "cs" => "C#",
            "swift" => "Swift",
            "sh" | "bash" | "zsh" => "shell",
            "lua" => "Lua",
            "pl" | "pm" => "Perl",
            "ex" | "exs" => "Elixir",
            "" => "files with no ending",
            _ => &format!(".{ending} files"),
        };
        let why = format!(
            "the rules cannot be checked for {name}, only for Python, JavaScript, TypeScript, Rust and Go"
        );
        Refusal::new(Rule::Language, why)
    })
}
