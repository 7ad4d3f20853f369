//! Asks a provider's API, and reads no more of its reply than a reply can need.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crossbeam_channel::select;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::dialect::{Completion, Dialect, Quirks, Stop};
use super::failure::{Failure, brief, complaint};
use super::{Answer, Request, estimate_tokens};
use crate::budget::Charge;
use crate::config::budget::Price;
use crate::host::{Cancel, Clock};
use crate::types::{Outage, OutageKind, Tokens};
use crate::{Context, Error, Result, text};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// About a million tokens.
const LARGEST_REPLY: usize = 4 << 20;

/// Where a model is served, and how to get in.
pub struct Address {
    pub dialect: Dialect,
    pub model: String,
    /// Its path ends with a slash.
    pub url: Url,
    /// The variable that holds the key, and the key.
    pub key: Option<(String, SecretString)>,
}

pub struct Api {
    address: Address,
    timeout: Duration,
    /// Made on first use, since loading the system's certificates takes time and memory.
    client: OnceLock<Client>,
    /// As far as refusals have shown them.
    quirks: Mutex<Quirks>,
}

struct Response {
    status: StatusCode,
    headers: HeaderMap,
    /// Longer than [`LARGEST_REPLY`] if the rest was left unread.
    body: Vec<u8>,
}

impl Api {
    pub fn new(address: Address, timeout: Duration) -> Self {
        let max_completion_tokens = address.url.host_str() == Some("api.openai.com");
        let quirks = Mutex::new(Quirks { max_completion_tokens, ..Quirks::default() });
        Self { address, timeout, client: OnceLock::new(), quirks }
    }

    pub fn key_hint(&self, name: &str) -> String {
        match &self.address.key {
            Some((variable, _)) => format!("check the key in ${variable}"),
            None => format!("no key was sent; set the variable that `models.{name}.api_key_env` names"),
        }
    }

    pub fn ask(
        &self,
        request: &Request,
        price: Option<Price>,
        clock: &Clock,
        cancel: &Cancel,
    ) -> Result<Answer, Failure> {
        let tried = *self.quirks();
        let response = self.send(request, tried, cancel)?.map_err(|error| self.classify(&error))?;
        if !response.status.is_success() {
            let said = String::from_utf8_lossy(&response.body);
            if matches!(response.status.as_u16(), 400 | 422) && self.learn_quirks(request, &said) != tried {
                return self.ask(request, price, clock, cancel);
            }
            return Err(Failure::of_response(response.status, &response.headers, &said, clock));
        }
        let Completion { text, tokens, stop } =
            self.read(&response).map_err(|what| Failure::Lost(format!("{} {what}", self.server())))?;
        if let Stop::BrokenOff(why) = stop {
            return Err(Failure::Lost(format!("the server broke off its reply ({why})")));
        }
        let tokens = tokens.unwrap_or_else(|| Tokens {
            input: request.estimate(),
            output: estimate_tokens(&text),
            ..Tokens::default()
        });
        Ok(Answer { text, charge: Charge::at(price, tokens), cut_short: stop == Stop::CutShort })
    }

    fn quirks(&self) -> MutexGuard<'_, Quirks> {
        self.quirks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn learn_quirks(&self, request: &Request, refusal: &str) -> Quirks {
        let mut quirks = self.quirks();
        quirks.no_sampling |= request.temperature.is_some() && refusal.contains("temperature")
            || request.seed.is_some() && refusal.contains("seed");
        quirks.max_completion_tokens |=
            refusal.contains("max_completion_tokens") && refusal.contains("supported");
        *quirks
    }

    fn send(&self, request: &Request, quirks: Quirks, cancel: &Cancel) -> Result<reqwest::Result<Response>> {
        let Address { dialect, model, url, key } = &self.address;
        let post = get_or_make(&self.client, || self.connect())?.post(dialect.endpoint(url, model));
        let headers = dialect.headers(key.as_ref().map(|(_, key)| key.expose_secret()));
        let post = headers.into_iter().fold(post, |post, (name, value)| post.header(name, value));
        let post = post.json(&dialect.question(model, request, quirks));
        let (sender, done) = crossbeam_channel::bounded(1);
        let call = runtime()?.spawn(async move {
            let _ = sender.send(exchange(post).await);
        });
        select! {
            recv(done) -> response => response.context(|| "the call ended with no result"),
            recv(cancel.receiver()) -> _ => {
                call.abort();
                Err(Error::interrupted())
            }
        }
    }

    fn connect(&self) -> Result<Client> {
        // A redirect would carry a key that is not in `Authorization` to another host.
        let mut http = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(self.timeout);
        if is_loopback(&self.address.url) {
            http = http.no_proxy();
            if self.address.url.scheme() == "http" {
                http = http.tls_certs_only([]);
            }
        }
        http.build().context(|| "cannot set up HTTP")
    }

    /// The error completes a sentence that starts with the server's name.
    fn read(&self, response: &Response) -> Result<Completion, String> {
        if response.body.len() > LARGEST_REPLY {
            return Err(format!("sent more than the limit of {} MiB", LARGEST_REPLY >> 20));
        }
        let body: Value = serde_json::from_slice(&response.body).map_err(|_| {
            let is_json = response.body.trim_ascii_start().starts_with(b"{");
            if is_json { "sent broken JSON" } else { "sent no JSON; is `base_url` right?" }
        })?;
        self.address.dialect.completion(&body).ok_or_else(|| match complaint(&body) {
            Some(said) => format!("sent no reply: {}", brief(said)),
            None => "sent no reply".to_owned(),
        })
    }

    fn server(&self) -> String {
        self.address.url.origin().ascii_serialization()
    }

    fn classify(&self, error: &reqwest::Error) -> Failure {
        let server = self.server();
        if error.is_connect() {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            Failure::Refused(Outage::new(OutageKind::Unavailable, format!("cannot reach {server}: {cause}")))
        } else if error.is_timeout() {
            Failure::Lost(format!("{server} did not answer within {}", text::span(self.timeout)))
        } else {
            Failure::Lost(format!("the reply from {server} broke off"))
        }
    }
}

async fn exchange(post: RequestBuilder) -> reqwest::Result<Response> {
    let (mut response, mut body) = (post.send().await?, Vec::new());
    while body.len() <= LARGEST_REPLY
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Response { status: response.status(), headers: response.headers().clone(), body })
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// One thread serves every call of the process, and starts with the first.
fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    get_or_make(&RUNTIME, || {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        runtime.context(|| "cannot start the model client")
    })
}

fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    static MAKING: Mutex<()> = Mutex::new(());
    let _alone = MAKING.lock();
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
