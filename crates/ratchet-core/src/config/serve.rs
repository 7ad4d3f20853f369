//! The `[serve]` and `[notify]` settings.

use std::net::{IpAddr, Ipv4Addr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::store::Notice;
use crate::{Error, word_enum};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServeSettings {
    /// The address to listen on. Any but loopback needs a token in `RATCHET_TOKEN`.
    #[serde(deserialize_with = "host")]
    pub host: IpAddr,
    /// The port. `--port` and `PORT` override it.
    pub port: u16,
}

impl Default for ServeSettings {
    fn default() -> Self {
        Self { host: Ipv4Addr::LOCALHOST.into(), port: 3000 }
    }
}

/// Reads `serve.host` or `--host`.
pub fn address(text: &str) -> Result<IpAddr, Error> {
    if text.eq_ignore_ascii_case("localhost") {
        return Ok(Ipv4Addr::LOCALHOST.into());
    }
    text.parse()
        .map_err(|_| Error::invalid(format!("`{text}` is not localhost or an IP address with no port")))
}

fn host<'de, D: Deserializer<'de>>(from: D) -> Result<IpAddr, D::Error> {
    address(&String::deserialize(from)?).map_err(de::Error::custom)
}

word_enum! {
    pub enum WebhookFormat {
        Slack = "slack",
        Discord = "discord",
        Ntfy = "ntfy",
        Json = "json",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    /// An address to post each notification to.
    pub webhook: Option<String>,
    /// The environment variable that holds that address, since it is usually a secret.
    pub webhook_env: Option<String>,
    /// `slack`, `discord`, `ntfy` or `json`. When absent it is told from the address.
    pub format: Option<WebhookFormat>,
    /// A command to run for each, with JSON on standard input and `RATCHET_NOTICE` and `RATCHET_MESSAGE` set.
    pub command: Option<String>,
    /// What to be told of.
    pub on: Vec<Notice>,
}

impl Default for NotifySettings {
    fn default() -> Self {
        Self { webhook: None, webhook_env: None, format: None, command: None, on: Notice::ALL.to_vec() }
    }
}
