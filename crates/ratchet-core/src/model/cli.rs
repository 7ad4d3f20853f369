//! An agent CLI as a model, for people who have a subscription and no key.

use std::time::Duration;

use super::failure::Failure;
use super::{Answer, Request};
use crate::config::budget::Price;
use crate::host::Cancel;
use crate::{Error, Project, Result};

pub enum Cli {}

impl Cli {
    pub fn new(_: &Project, program: &str, _: Option<&str>, _: Option<Price>, _: Duration) -> Result<Self> {
        Err(Error::invalid(format!("{program} cannot be used as a model")))
    }

    pub fn ask(&self, _: &Request, _: &Cancel) -> Result<Answer, Failure> {
        match *self {}
    }
}
