use super::prelude::*;

pub fn routes() -> super::Routes {
    vec![]
}

pub const MENU: super::Menu = super::MENU;
