//! Finds a quality score in a line of a log.

use regex::Regex;

use crate::scores::ScoreKind;

#[derive(Clone)]
pub struct ScoreField(Regex);

impl ScoreField {
    /// Matches `NAME=8.5`, `NAME: 8.5` and `"NAME": 8.5`.
    pub fn new(name: &str) -> Option<Self> {
        let number = r"(-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)(%|/[0-9]+)?";
        let source = format!(r#"(?:^|[^0-9A-Za-z_]){}\\?["']? *[=:] *"?{number}"#, regex::escape(name));
        Regex::new(&source).ok().map(Self)
    }

    /// A number outside 0 to 10, a percentage and `4/5` are on some other scale, and are left out.
    pub fn read(&self, line: &str) -> Option<(ScoreKind, f64)> {
        let found =
            self.0.captures(line).filter(|found| found.get(2).is_none_or(|scale| scale.as_str() == "/10"))?;
        let value = found[1].parse().ok().filter(|value| (0.0..=10.0).contains(value))?;
        let mut words = line.split(|c: char| !c.is_ascii_alphabetic());
        let dreamt = words.any(|word| word.eq_ignore_ascii_case("dream"));
        Some((if dreamt { ScoreKind::Dream } else { ScoreKind::Task }, value))
    }
}
