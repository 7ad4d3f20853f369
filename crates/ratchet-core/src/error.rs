//! The one error that crosses module borders: a kind, a message, causes and a hint.

use std::fmt;
use std::sync::OnceLock;

use crate::types::Outage;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What a front end needs in order to pick an exit code or an HTTP status.
#[derive(Debug, Clone, PartialEq)]
pub enum ErrorKind {
    /// Bad usage, settings or input. Trying again changes nothing.
    Invalid,
    NotFound,
    /// Another process owns what was asked for, or the present state does not allow it.
    Conflict,
    /// A budget is spent.
    Limit,
    /// A provider cannot answer now. This is never a result.
    Outage(Outage),
    Interrupted,
    /// The disk, git, the store or another part of the machine failed.
    System,
}

#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    cause: Option<Cause>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), hint: None, cause: None }))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub fn system(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::System, message)
    }

    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    /// Adds the next step, which should name a command or a setting.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    #[must_use]
    pub fn with_cause(mut self, cause: impl Into<Cause>) -> Self {
        self.0.cause = Some(cause.into());
        self
    }

    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The message and the hint on one line, for a place that has room for only one text.
    pub fn with_its_hint(&self) -> String {
        self.hint().map_or_else(|| self.to_string(), |hint| format!("{self} ({hint})"))
    }

    pub fn outage(&self) -> Option<&Outage> {
        match self.kind() {
            ErrorKind::Outage(outage) => Some(outage),
            _ => None,
        }
    }
}

/// Shows the message and then its cause, but not the hint.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl std::error::Error for Error {}

impl From<Outage> for Error {
    fn from(outage: Outage) -> Self {
        let message = outage.message.clone();
        Self::new(ErrorKind::Outage(outage), message)
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::system("cannot convert JSON").with_cause(cause)
    }
}

/// Says what was being done when something failed.
pub trait Context<T> {
    /// An [`Error`] keeps its kind and hint; any other cause becomes [`ErrorKind::System`].
    fn context<M: Into<String>>(self, doing: impl FnOnce() -> M) -> Result<T>;
}

impl<T, E: Into<Cause>> Context<T> for Result<T, E> {
    fn context<M: Into<String>>(self, doing: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|cause| {
            let cause = cause.into();
            let mut error = Error::system(doing());
            if let Some(inner) = cause.downcast_ref::<Error>() {
                error.0.kind = inner.kind().clone();
                error.0.hint.clone_from(&inner.0.hint);
            }
            error.with_cause(cause)
        })
    }
}

/// `OnceLock::get_or_init` for a value whose making can fail.
pub(crate) fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
