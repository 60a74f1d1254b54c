//! Chat models that run in this process.

use std::sync::Arc;

use super::{Failure, Reply, Request};
use crate::error::{Error, Result};

pub struct LocalModel;

impl LocalModel {
    pub fn load(name: &str) -> Result<Arc<Self>> {
        Err(Error::invalid(format!("{name} cannot be run locally yet.")))
    }

    pub fn chat(&self, _: &Request, _stop: &dyn Fn() -> bool) -> Result<Reply, Failure> {
        Err(Failure::Fatal("No model is loaded.".into()))
    }
}
