//! Asking an OpenID Connect provider who someone is: the code flow, with PKCE and a nonce.
//!
//! The state, the nonce and the PKCE verifier all derive from one secret that only the browser keeps. So a reply is
//! of no use in another browser, any server can take it, and a flow that is given up leaves nothing behind.

use std::io;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::BoxFuture;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata, CoreUserInfoClaims,
};
use openidconnect::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};

use super::secrets;
use crate::config::Oidc;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

#[derive(Serialize, Deserialize)]
pub struct FlowSecret(String);

impl FlowSecret {
    pub fn create() -> Self {
        Self(secrets::create())
    }

    pub fn state(&self) -> String {
        self.derived("state")
    }

    fn nonce(&self) -> Nonce {
        Nonce::new(self.derived("nonce"))
    }

    fn verifier(&self) -> PkceCodeVerifier {
        PkceCodeVerifier::new(self.derived("verifier"))
    }

    fn derived(&self, purpose: &str) -> String {
        hex::encode(secrets::hash(&format!("{purpose} {}", self.0)))
    }
}

/// Whom the provider has signed in.
pub struct Subject {
    pub id: String,
    pub name: Option<String>,
    /// Only if the provider says that it has verified it.
    pub verified_address: Option<String>,
}

pub struct Provider {
    client: Client,
    http: Http,
}

impl Provider {
    /// Reads its endpoints and keys afresh, so that a change of keys needs no restart.
    pub async fn discover(settings: &Oidc) -> anyhow::Result<Self> {
        let http = Http(crate::outside::client()?);
        let metadata = CoreProviderMetadata::discover_async(IssuerUrl::new(settings.issuer.clone())?, &http).await?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let (id, secret) = (ClientId::new(settings.client_id.clone()), settings.client_secret.clone());
        let client = CoreClient::from_provider_metadata(metadata, id, secret.map(ClientSecret::new))
            .set_auth_type(if basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(settings.callback.clone())?);
        Ok(Self { client, http })
    }

    /// Where to send the browser.
    pub fn address(&self, secret: &FlowSecret) -> anyhow::Result<String> {
        let (state, nonce) = (CsrfToken::new(secret.state()), secret.nonce());
        let request = self.client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce);
        let (address, ..) = request
            .add_scopes(["email", "profile"].map(|scope| Scope::new(scope.into())))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&secret.verifier()))
            .url();
        anyhow::ensure!(["https", "http"].contains(&address.scheme()), "Its sign-in page is not a web address.");
        Ok(address.into())
    }

    pub async fn subject(&self, secret: &FlowSecret, code: String) -> anyhow::Result<Subject> {
        let request = self.client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(secret.verifier());
        let tokens = request.request_async(&self.http).await.context("It gave no tokens")?;
        let token = tokens.id_token().context("It gave no ID token.")?;
        // Some providers name further audiences. The token must then say that it was issued to us.
        let verifier = self.client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = token.claims(&verifier, &secret.nonce()).context("Its ID token")?;
        let is_ours = claims.authorized_party().map(|party| party == self.client.client_id());
        anyhow::ensure!(is_ours.unwrap_or(claims.audiences().len() == 1), "Its ID token is for another client.");
        let id = claims.subject().clone();
        let (mut address, mut verified, mut name) = (claims.email(), claims.email_verified(), claims.name());
        // A provider may keep these out of the token.
        let info: CoreUserInfoClaims;
        if (address.is_none() || verified.is_none()) && self.client.user_info_url().is_some() {
            let request = self.client.user_info(tokens.access_token().clone(), Some(id.clone()))?;
            info = request.request_async(&self.http).await.context("Its user information")?;
            (address, verified, name) = (info.email(), info.email_verified(), info.name().or(name));
        }
        // Outside ASCII, lower case can turn one person's address into another's.
        let address = address.filter(|address| verified == Some(true) && address.is_ascii());
        Ok(Subject {
            id: id.into(),
            name: name.and_then(|name| name.get(None)).map(|name| name.to_string()),
            verified_address: address.map(|address| address.trim().to_ascii_lowercase()),
        })
    }
}

struct Http(reqwest::Client);

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = io::Error;
    type Future = BoxFuture<'c, io::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move { self.send(request).await.map_err(io::Error::other) })
    }
}

impl Http {
    async fn send(&self, request: HttpRequest) -> anyhow::Result<HttpResponse> {
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(Duration::from_secs(15));
        let mut reply = self.0.execute(request).await?;
        let body = crate::outside::body(&mut reply, 1 << 20).await?.context("Its reply is over 1 MiB.")?;
        let mut response = HttpResponse::new(body);
        (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
        Ok(response)
    }
}
