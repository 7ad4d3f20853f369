//! Stands for the embedded model in a build without it.

use super::failure::Failure;
use super::{Answer, Request};
use crate::host::Cancel;
use crate::{Error, Project, Result};

pub enum Embedded {}

impl Embedded {
    pub fn new(_: &Project, _: Option<&str>) -> Result<Self> {
        Err(Error::invalid("this ratchet was built without the embedded model")
            .with_hint("build it with the default feature `local`, or use a model under [models]"))
    }

    pub fn needs_download(&self) -> bool {
        match *self {}
    }

    pub fn ask(&self, _: &Request, _: &Cancel) -> Result<Answer, Failure> {
        match *self {}
    }
}
