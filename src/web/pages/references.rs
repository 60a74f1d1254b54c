use super::prelude::*;

pub fn routes() -> super::Routes {
    vec![]
}
