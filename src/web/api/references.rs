use super::prelude::*;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
}
