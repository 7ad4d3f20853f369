//! Providers' APIs, through genai.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::select;
use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, ChatResponse, ReasoningEffort, StopReason, Usage};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, webc};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Runtime;

use super::failure::{Failure, brief};
use super::{Answer, Request, Role, estimate_tokens};
use crate::budget::Charge;
use crate::config::budget::Price;
use crate::host::{Cancel, Clock};
use crate::types::{Outage, OutageKind, Tokens};
use crate::{Context, Error, Result, text};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Where a model is served, and how to get in.
pub struct Address {
    pub adapter: AdapterKind,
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
    /// Reasoning models refuse a temperature or a seed; the first refusal sets this.
    takes_no_sampling: AtomicBool,
}

impl Api {
    pub fn new(address: Address, timeout: Duration) -> Self {
        Self { address, timeout, client: OnceLock::new(), takes_no_sampling: AtomicBool::new(false) }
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
        let sampling = !self.takes_no_sampling.load(Ordering::Relaxed)
            && (request.temperature.is_some() || request.seed.is_some());
        let response = match self.send(request, sampling, cancel)? {
            Ok(response) => response,
            Err(error) if sampling && refuses_sampling(&error) => {
                self.takes_no_sampling.store(true, Ordering::Relaxed);
                return self.ask(request, price, clock, cancel);
            }
            Err(error) => return Err(self.classify(error, clock)),
        };
        let text = response.content.into_texts().concat();
        let cut_short = match &response.stop_reason {
            Some(StopReason::MaxTokens(_)) => true,
            // DeepSeek, OpenRouter and vLLM give up midway with these, under status 200.
            Some(StopReason::Other(why))
                if ["insufficient_system_resource", "error", "abort"].contains(&&**why) =>
            {
                return Err(Failure::Lost(format!("the server broke off its reply ({why})")));
            }
            None if text.is_empty() => return Err(Failure::Lost("the server sent no reply".to_owned())),
            _ => false,
        };
        let tokens = tokens(&response.usage).unwrap_or_else(|| Tokens {
            input: request.estimate(),
            output: estimate_tokens(&text),
            ..Tokens::default()
        });
        Ok(Answer { text, charge: Charge::at(price, tokens), cut_short })
    }

    fn send(
        &self,
        request: &Request,
        sampling: bool,
        cancel: &Cancel,
    ) -> Result<genai::Result<ChatResponse>> {
        let Address { adapter, model, url, key } = &self.address;
        let messages = request.turns.iter().map(|turn| match turn.role {
            Role::User => ChatMessage::user(&turn.text),
            Role::Assistant => ChatMessage::assistant(&turn.text),
        });
        let mut chat = ChatRequest::new(messages.collect());
        chat.system = (!request.system.is_empty()).then(|| request.system.clone());
        let mut options = ChatOptions::default().with_max_tokens(request.max_tokens);
        options.normalize_reasoning_content = Some(true);
        if sampling {
            // Gemini's seed is a signed 32-bit number.
            (options.temperature, options.seed) =
                (request.temperature, request.seed.map(|seed| seed % (1 << 31)));
        }
        let mut name = model.clone();
        // genai would take the end of a name such as `qwen-max` for a reasoning effort, and cut it off.
        if *adapter == AdapterKind::OpenAI && ReasoningEffort::from_model_name(model).0.is_some() {
            name.push('.');
            options = options.with_extra_body(serde_json::json!({ "model": model }));
        }
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(url.as_str()),
            auth: AuthData::from_single(key.as_ref().map_or("none", |(_, key)| key.expose_secret())),
            model: ModelIden::new(*adapter, name),
        };

        let client = get_or_make(&self.client, || self.connect())?.clone();
        let (sender, done) = crossbeam_channel::bounded(1);
        let call = runtime()?.spawn(async move {
            let _ = sender.send(client.exec_chat(target, chat, Some(&options)).await);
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
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(self.timeout);
        if is_loopback(&self.address.url) {
            http = http.no_proxy();
            if self.address.url.scheme() == "http" {
                http = http.tls_certs_only([]);
            }
        }
        let http = http.build().context(|| "cannot set up HTTP")?;
        Client::builder().with_reqwest(http).build().context(|| "cannot set up the model client")
    }

    fn classify(&self, error: genai::Error, clock: &Clock) -> Failure {
        let server = self.address.url.origin().ascii_serialization();
        let webc_error = match error {
            genai::Error::WebModelCall { webc_error, .. } => webc_error,
            genai::Error::ChatResponseGeneration { cause, .. } => {
                return Failure::Lost(format!("{server} sent no usable reply: {}", brief(&cause)));
            }
            other => return Error::invalid(brief(&other.to_string())).into(),
        };
        match webc_error {
            webc::Error::ResponseFailedStatus { status, body, headers } => {
                Failure::of_response(status, &headers, &body, clock)
            }
            webc::Error::Reqwest(error) if error.is_connect() => {
                let causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                let cause = causes.last().map(ToString::to_string).unwrap_or_default();
                Failure::Refused(Outage::new(
                    OutageKind::Unavailable,
                    format!("cannot reach {server}: {cause}"),
                ))
            }
            webc::Error::Reqwest(error) if error.is_timeout() => {
                Failure::Lost(format!("{server} did not answer within {}", text::span(self.timeout)))
            }
            webc::Error::ResponseFailedNotJson { content_type, .. } => Failure::Lost(format!(
                "{server} sent `{}`, not JSON; is `base_url` right?",
                brief(&content_type)
            )),
            _ => Failure::Lost(format!("the reply from {server} broke off")),
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn refuses_sampling(error: &genai::Error) -> bool {
    let genai::Error::WebModelCall {
        webc_error: webc::Error::ResponseFailedStatus { status, body, .. }, ..
    } = error
    else {
        return false;
    };
    matches!(status.as_u16(), 400 | 422) && (body.contains("temperature") || body.contains("seed"))
}

/// genai's prompt tokens include cache reads and writes, for every provider.
fn tokens(usage: &Usage) -> Option<Tokens> {
    let count = |tokens: Option<i32>| tokens.and_then(|count| u64::try_from(count).ok()).unwrap_or(0);
    let details = usage.prompt_tokens_details.as_ref();
    let cache_read = count(details.and_then(|details| details.cached_tokens));
    let cache_write = count(details.and_then(|details| details.cache_creation_tokens));
    let input = count(usage.prompt_tokens).saturating_sub(cache_read + cache_write);
    Some(Tokens { input, output: count(usage.completion_tokens), cache_read, cache_write })
        .filter(|tokens| tokens.total() > 0)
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
    static MAKING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = MAKING.lock();
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
