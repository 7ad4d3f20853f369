//! The `ratchet` binary. Its front ends parse and render; the core does the rest.

mod cli;
mod mcp;
mod web;

fn main() -> std::process::ExitCode {
    cli::run()
}
