//! The geometry of a chart of scores. Positions are percentages, so it fits any width and its text keeps its size.

use askama::Template;

#[derive(Template, Default)]
#[template(path = "chart.html")]
pub struct Chart {
    pub label: String,
    pub bands: Vec<Band>,
    pub rules: Vec<Rule>,
    pub points: Vec<Point>,
    pub ticks: Vec<(f64, String)>,
    /// What the left and the right end stand for.
    pub ends: (String, String),
}

pub struct Band {
    pub y: f64,
    pub height: f64,
    pub name: &'static str,
}

pub struct Rule {
    pub y: f64,
    pub name: String,
    pub class: &'static str,
}

pub struct Point {
    pub x: f64,
    pub y: f64,
    /// The top and the bottom of its interval.
    pub interval: Option<(f64, f64)>,
    pub title: String,
    pub class: &'static str,
}

/// From the top, for a value on a scale from 0 to `top`.
pub fn y(value: f64, top: f64) -> f64 {
    round(100.0 - value / top * 100.0)
}

/// From the left, for the middle of one of `count` equal columns.
pub fn x(index: usize, count: usize) -> f64 {
    round((index as f64 + 0.5) / count as f64 * 100.0)
}

pub fn round(position: f64) -> f64 {
    (position.clamp(0.0, 100.0) * 100.0).round() / 100.0
}

pub fn ticks(values: &[u8]) -> Vec<(f64, String)> {
    let top = values.iter().copied().max().unwrap_or(1);
    values.iter().map(|&value| (y(value.into(), top.into()), value.to_string())).collect()
}
