//! People, how they sign in, and what they may do and see.

pub mod access;
pub mod anonymising;
pub mod audit;
pub mod blindness;
pub mod credentials;
pub mod invitations;
pub mod links;
pub mod mail;
pub mod members;
mod oidc;
mod passwords;
mod secrets;
pub mod sign_on;
mod throttle;
pub mod users;

pub use access::{Access, Project, Role};
pub use users::User;
