//! One place in a stack trace, in the forms that each runtime prints.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const LONGEST_NAME: usize = 300;
const SOURCE_ENDINGS: [&str; 11] = ["py", "js", "mjs", "cjs", "jsx", "ts", "tsx", "rs", "go", "java", "kt"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Frame {
    /// As the log spells it, which may be on another machine.
    pub path: String,
    pub line: u32,
    /// Empty when the log does not name it.
    pub function: String,
    /// The line of source, where the trace quotes it.
    pub quoted: Option<String>,
}

impl Frame {
    fn new(path: &str, line: &str, function: &str) -> Option<Self> {
        let path = path.trim_start_matches("file://").trim_start_matches("./");
        let fits = path.len().max(function.len()) <= LONGEST_NAME;
        let line = line.parse().ok().filter(|_| fits)?;
        Some(Self { path: path.replace('\\', "/"), line, function: function.to_owned(), quoted: None })
    }

    /// `File "app.py", line 3, in main`
    pub(super) fn python(text: &str) -> Option<Self> {
        let (path, rest) = text.trim_start_matches("> ").strip_prefix("File \"")?.split_once("\", line ")?;
        let (line, function) = rest.split_once(", in ").unwrap_or((rest, ""));
        Self::new(path, line, function)
    }

    /// `│ app.py:3 in main │`, as Rich draws it.
    pub(super) fn boxed(text: &str) -> Option<Self> {
        let (place, function) = text.strip_prefix("│ ")?.trim_end_matches([' ', '│']).split_once(" in ")?;
        Self::place(place, function).filter(|frame| frame.path.ends_with(".py"))
    }

    /// `at main (/app/a.js:3:9)`, `at /app/a.js:3:9` or `at com.shop.Cart.total(Cart.java:3)`
    pub(super) fn at(text: &str) -> Option<Self> {
        let rest = text.strip_prefix("at ")?.trim_start_matches("async ");
        let Some((function, place)) = rest.split_once('(') else {
            return Self::place(rest.trim_end_matches(" {"), "");
        };
        let mut frame = Self::place(place.rsplit_once(')')?.0, function.trim_end())?;
        if !function.ends_with(' ') {
            // The JVM names only the file; the package gives its folder.
            let class = function.rsplit('/').next().unwrap_or(function);
            if let Some(package) = class.rsplitn(3, '.').nth(2) {
                frame.path = format!("{}/{}", package.replace('.', "/"), frame.path);
            }
        }
        Some(frame)
    }

    /// `path:line` or `path:line:column`
    pub(super) fn place(text: &str, function: &str) -> Option<Self> {
        let (rest, last) = text.trim_end_matches(':').rsplit_once(':')?;
        match rest.rsplit_once(':') {
            Some((path, line)) if line.parse::<u32>().is_ok() => Self::new(path, line, function),
            _ => Self::new(rest, last, function),
        }
    }

    /// The first `source.ext:line` that stands anywhere in a message.
    pub(super) fn mentioned(text: &str) -> Option<Self> {
        let mut words =
            text.split([' ', '\t', '(', ')', '[', ']', '"', '=', ',']).filter(|word| word.contains(':'));
        words.find_map(|word| {
            let (path, _) = word.split_once(':')?;
            SOURCE_ENDINGS.contains(&path.rsplit_once('.')?.1).then(|| Self::place(word, ""))?
        })
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it lies in a runtime or an installed package, and so not in the project's own source.
    pub fn is_library(&self) -> bool {
        const FOLDERS: [&str; 9] = [
            "site-packages/",
            "dist-packages/",
            "/lib/python",
            "node_modules/",
            "/.cargo/registry/",
            "/rustlib/",
            "/pkg/mod/",
            "/src/runtime/",
            "/src/testing/",
        ];
        const STARTS: [&str; 9] =
            ["<", "[", "node:", "internal/", "/rustc/", "java/", "javax/", "jdk/", "sun/"];
        STARTS.iter().any(|start| self.path.starts_with(start))
            || FOLDERS.iter().any(|folder| self.path.contains(folder))
            || self.is_in_gos_library()
    }

    /// Go may be installed anywhere, so its own packages are known by name.
    fn is_in_gos_library(&self) -> bool {
        const PACKAGES: &str = "bufio bytes container context crypto database encoding fmt html internal io log maps \
            math net os reflect regexp runtime slices sort strconv strings sync testing text time";
        let package = self.function.split(['.', '/']).next().unwrap_or_default();
        self.path.ends_with(".go") && PACKAGES.split(' ').any(|name| name == package)
    }
}
