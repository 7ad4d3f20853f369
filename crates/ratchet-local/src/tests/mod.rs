//! Tests through the public interface.

mod chat;
mod embedder;
mod hub;
mod loading;
mod real_weights;
mod tiny;

use crate::{Role, Turn};

fn user(text: &str) -> Turn<'_> {
    Turn { role: Role::User, text }
}

fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}
