//! Posts a message in the shape that a service expects, as text and nothing more.

use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::RETRY_AFTER;
use reqwest::{StatusCode, Url};
use serde_json::json;

use crate::config::serve::WebhookFormat;
use crate::store::Entry;
use crate::{Context, Error, Project, Result};

const TRIES: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Discord's flag for a message whose links are not unfolded.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

pub(super) struct Webhook {
    address: Url,
    pub format: WebhookFormat,
}

impl Webhook {
    pub fn configured(project: &Project) -> Result<Option<Self>> {
        let settings = &project.settings.notify;
        let text = match (&settings.webhook_env, &settings.webhook) {
            (Some(name), _) if name.contains('/') => {
                return Err(Error::invalid(
                    "`notify.webhook_env` is not the name of an environment variable",
                )
                .with_hint(
                    "put the address in a variable and only its name there, or use `notify.webhook`",
                ));
            }
            (Some(name), _) => project.host.var(name).ok_or_else(|| {
                Error::invalid(format!("`notify.webhook_env` names {name}, which is not set"))
                    .with_hint("set it to the webhook's address")
            })?,
            (None, Some(address)) => address,
            (None, None) => return Ok(None),
        };
        let address = Url::parse(text).ok().filter(|address| matches!(address.scheme(), "http" | "https"));
        let address = address.ok_or_else(|| {
            Error::invalid("the webhook in `[notify]` is not an address").with_hint("it starts with https://")
        })?;
        let format = settings.format.unwrap_or(match address.host_str().unwrap_or_default() {
            "hooks.slack.com" => WebhookFormat::Slack,
            "discord.com" | "ptb.discord.com" | "canary.discord.com" | "discordapp.com" => {
                WebhookFormat::Discord
            }
            host if host.starts_with("ntfy.") => WebhookFormat::Ntfy,
            _ => WebhookFormat::Json,
        });
        Ok(Some(Self { address, format }))
    }

    pub fn post(&self, entry: &Entry, message: &str) -> Result<()> {
        let client = Client::builder().timeout(TIMEOUT).build().context(|| "cannot make an HTTP client")?;
        let mut tries = 1;
        loop {
            // An error names its address, which is a secret.
            let sent = self.request(&client, entry, message).send().and_then(|response| {
                let wait =
                    response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                let again =
                    response.status().is_server_error() || response.status() == StatusCode::TOO_MANY_REQUESTS;
                if again && tries < TRIES {
                    Ok(Some(wait.unwrap_or(1.0)))
                } else {
                    response.error_for_status().map(|_| None)
                }
            });
            let seconds: f64 = match sent.map_err(reqwest::Error::without_url) {
                Ok(None) => return Ok(()),
                Ok(Some(seconds)) => seconds,
                Err(error) if error.is_connect() && tries < TRIES => 1.0,
                Err(error) => return Err(error).context(|| "the webhook failed"),
            };
            std::thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default().min(LONGEST_WAIT));
            tries += 1;
        }
    }

    fn request(&self, client: &Client, entry: &Entry, message: &str) -> RequestBuilder {
        let post = client.post(self.address.clone());
        match self.format {
            WebhookFormat::Slack => {
                let text = message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                post.json(
                    &json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false }),
                )
            }
            WebhookFormat::Discord => {
                let escape = |c| r"\*_~`|[]<>".contains(c).then_some('\\').into_iter().chain([c]);
                let content: String = message.chars().flat_map(escape).collect();
                post.json(&json!({ "content": content, "allowed_mentions": { "parse": [] }, "flags": SUPPRESS_EMBEDS }))
            }
            WebhookFormat::Ntfy => {
                let title = format!("ratchet: {}", entry.notice.map_or("", |notice| notice.as_str()));
                post.header("Title", title).body(message.to_owned())
            }
            WebhookFormat::Json => post.json(&json!({ "message": message, "event": entry })),
        }
    }
}
