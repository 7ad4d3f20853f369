//! From a name to a model, with every mistake in the settings found before the first call.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reqwest::Url;
use secrecy::SecretString;

use super::dialect::Dialect;
use super::http::{Address, Api, is_loopback};
use super::pace::Pace;
use super::{Backend, Model, Shared, cli, local};
use crate::budget::price_of;
use crate::config::budget::Price;
use crate::config::models::{ModelSettings, Provider};
use crate::host::Host;
use crate::{Context, Error, Project, Result, redact, text};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

/// What a provider's API needs when the settings say nothing.
struct Usual {
    dialect: Dialect,
    url: &'static str,
    key_variable: Option<&'static str>,
}

fn usual(provider: Provider) -> Option<Usual> {
    let (dialect, url, key_variable) = match provider {
        Provider::Anthropic => {
            (Dialect::Anthropic, "https://api.anthropic.com/v1/", Some("ANTHROPIC_API_KEY"))
        }
        Provider::OpenAi => (Dialect::OpenAi, "https://api.openai.com/v1/", Some("OPENAI_API_KEY")),
        Provider::DeepSeek => (Dialect::OpenAi, "https://api.deepseek.com/v1/", Some("DEEPSEEK_API_KEY")),
        Provider::Gemini => {
            (Dialect::Gemini, "https://generativelanguage.googleapis.com/v1beta/", Some("GEMINI_API_KEY"))
        }
        Provider::Ollama => (Dialect::Ollama, "http://localhost:11434/", None),
        _ => return None,
    };
    Some(Usual { dialect, url, key_variable })
}

impl Model {
    /// Finds a `[models]` entry, an agent CLI by its name, or `local`.
    pub fn resolve(project: &Project, name: &str) -> Result<Self> {
        let settings = settings_of(project, name)?;
        let (provider, model) = (settings.provider, settings.model.as_deref());
        let timeout = settings.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0);
        let mut price = settings.price.or_else(|| price_of(&project.settings.budget, model?));
        let (backend, at_once) = match (usual(provider), provider.cli()) {
            (Some(usual), _) => (
                address(&project.host, &settings, &usual)
                    .map(|address| Backend::Http(Api::new(address, timeout))),
                if provider == Provider::Ollama { 2 } else { 8 },
            ),
            (None, Some(program)) => {
                (cli::Cli::new(project, program, model, price, timeout).map(Backend::Cli), 2)
            }
            (None, None) => {
                price = Some(Price::FREE);
                (local::Embedded::new(project, model).map(Backend::Local), 1)
            }
        };
        let backend = backend.context(|| format!("model `{name}`"))?;
        let concurrency = settings.concurrency.map_or(at_once, |calls| calls.get() as usize);
        let key = format!("{} {name} {settings:?}", project.root.display());
        Ok(Self(Arc::new(Shared {
            name: name.to_owned(),
            id: format!("{provider}/{}", model.unwrap_or("default")),
            pace: Pace::shared(key, concurrency, settings.requests_per_minute),
            clock: project.host.clock.clone(),
            thinks_long: AtomicBool::new(false),
            settings,
            price,
            backend,
        })))
    }
}

fn settings_of(project: &Project, name: &str) -> Result<ModelSettings> {
    let models = &project.settings.models;
    let built_in = || {
        let name_of =
            |provider: Provider| provider.cli().or((provider == Provider::Local).then_some("local"));
        Provider::ALL.iter().filter_map(move |&provider| Some((name_of(provider)?, provider)))
    };
    let implied =
        || built_in().find(|(known, _)| *known == name).map(|(_, provider)| ModelSettings::of(provider));
    models.get(name).cloned().or_else(implied).ok_or_else(|| {
        let known = models.keys().map(String::as_str).chain(built_in().map(|(known, _)| known));
        let nearest = text::nearest(name, known).unwrap_or_default();
        Error::invalid(format!("there is no model named `{name}`"))
            .with_hint(format!("did you mean `{nearest}`? Otherwise add [models.{name}] to ratchet.toml"))
    })
}

fn address(host: &Host, settings: &ModelSettings, usual: &Usual) -> Result<Address> {
    let model =
        settings.model.as_deref().map(str::trim).filter(|model| !model.is_empty()).ok_or_else(|| {
            Error::invalid("`model` is not set")
                .with_hint("add the provider's name for it, as model = \"...\"")
        })?;
    let own = base_url(usual.url, usual)?;
    let url = settings.base_url.as_deref().map_or(Ok(own.clone()), |given| base_url(given, usual))?;
    // The provider's usual key goes to the provider alone, unless the settings name it.
    let implied = usual.key_variable.filter(|_| url.origin() == own.origin());
    let key = match settings.api_key_env.as_deref().or(implied) {
        Some("") => None,
        Some(variable) => key(host, variable, is_loopback(&url))?.map(|key| (variable.to_owned(), key)),
        None if is_loopback(&url) || usual.key_variable.is_none() => None,
        None => {
            return Err(Error::invalid("`api_key_env` is not set").with_hint(
                "name the variable that holds this server's key, or set it to \"\" if the server wants none",
            ));
        }
    };
    Ok(Address { dialect: usual.dialect, model: model.to_owned(), url, key })
}

fn key(host: &Host, variable: &str, optional: bool) -> Result<Option<SecretString>> {
    let is_name = variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_name || redact::redact(variable) != variable {
        return Err(Error::invalid("`api_key_env` is not the name of an environment variable")
            .with_hint("put the key in a variable such as MY_KEY, and only that name in ratchet.toml"));
    }
    match host.var(variable).map(str::trim).filter(|key| !key.is_empty()) {
        Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(Error::invalid(format!("${variable} holds spaces or other characters that no key has"))
                .with_hint("copy the key again"))
        }
        Some(key) => {
            redact::register([key]);
            Ok(Some(key.into()))
        }
        None if optional => Ok(None),
        None => {
            Err(Error::invalid(format!("${variable} is not set")).with_hint(format!("export {variable}=KEY")))
        }
    }
}

/// The address that endpoints are added to, from the forms in which providers' documents give it.
fn base_url(given: &str, usual: &Usual) -> Result<Url> {
    let parsed = Url::parse(given.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = parsed.ok_or_else(|| {
        Error::invalid("`base_url` is not an address").with_hint("write it like http://127.0.0.1:8080/v1")
    })?;
    let mut path = url.path().trim_end_matches('/');
    for endpoint in ["/chat/completions", "/messages", "/api/chat"] {
        path = path.strip_suffix(endpoint).unwrap_or(path);
    }
    let path = match usual.dialect {
        Dialect::Ollama => format!("{}/", path.trim_end_matches("/v1").trim_end_matches("/api")),
        Dialect::Anthropic => format!("{}/v1/", path.trim_end_matches("/v1")),
        Dialect::Gemini if path.is_empty() => "/v1beta/".to_owned(),
        _ if path.is_empty() => "/v1/".to_owned(),
        _ => format!("{path}/"),
    };
    url.set_path(&path);
    Ok(url)
}
