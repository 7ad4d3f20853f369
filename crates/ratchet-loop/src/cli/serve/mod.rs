//! `ratchet serve` and `ratchet run`.

use std::net::{IpAddr, SocketAddr};

use ratchet_core::engine::{self, Supervisor};
use ratchet_core::types::LoopKind;
use ratchet_core::{Error, Project, Result, config};

use super::follow::follow;
use super::output::Exit;
use super::session::Session;
use crate::web::Server;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the dashboard and the HTTP API, and run every configured loop
    Run(Args),
    /// Serve the dashboard and the HTTP API; `ENABLE_AUTONOMOUS_LOOP=true` starts the learn loop too
    Serve(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The port, or 0 for any free one [default: 3000]
    #[arg(long, env = "PORT", hide_env_values = true)]
    port: Option<u16>,
    /// The address to listen on; any but loopback needs a token in RATCHET_TOKEN [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS", value_parser = config::serve::address)]
    host: Option<IpAddr>,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Exit> {
        let project = session.project()?;
        match self {
            Self::Run(args) => {
                let loops = engine::configured_loops(&project);
                if loops.is_empty() {
                    return Err(Error::invalid("no loop is configured here").with_hint(
                        "write a TODO.md, or set `learn.model` or `evolve.logs`; `ratchet serve` needs none",
                    ));
                }
                serve(session, &project, &args, &loops)
            }
            Self::Serve(args) => {
                let learns = session
                    .host
                    .var("ENABLE_AUTONOMOUS_LOOP")
                    .is_some_and(|value| value.eq_ignore_ascii_case("true"));
                serve(session, &project, &args, learns.then_some(LoopKind::Learn).as_slice())
            }
        }
    }
}

fn serve(session: &Session, project: &Project, args: &Args, loops: &[LoopKind]) -> Result<Exit> {
    let (out, settings) = (session.out, &project.settings.serve);
    let cancel = session.cancel_on_signal()?;
    let server = Server::bind(
        project,
        SocketAddr::new(args.host.unwrap_or(settings.host), args.port.unwrap_or(settings.port)),
    )?;
    let url = server.url();
    out.report(&serde_json::json!({ "url": url }), |_| format!("The dashboard is at {url}"));
    let supervisor = std::sync::Arc::new(Supervisor::new(project, &cancel));
    follow(
        project,
        out,
        None,
        || url.clone(),
        || {
            for &name in loops {
                if let Err(error) = supervisor.start_unattended(name) {
                    out.warn(format_args!("{name} did not start: {error}"));
                }
            }
            let served = server.run(supervisor.clone(), &cancel);
            supervisor.shut_down();
            served
        },
    )?;
    Ok(Exit::Interrupted)
}
