//! Reads manifests and blobs from one repository, and logs in when the registry asks for that.

use std::{
    io::Read,
    sync::{Mutex, OnceLock},
};

use common::{Error, ErrorKind, Result, locked};
use gateway::{
    registry_auth::{Challenge, Login},
    session::Reply,
};
use secrets::Secret;
use url::Url;

use super::{
    auth::authorize,
    download::{Download, Headers},
    logins::Logins,
    routes::Endpoint,
    transport::{Call, TRUST_HINT, Transport},
};
use crate::{
    errors::from_io,
    limits::read_document,
    oci::{ACCEPTED_MEDIA_TYPES, Digest},
};

/// An open repository. Several threads may read from it at once.
pub(crate) struct Repository<'a> {
    transport: &'a Transport,
    logins: &'a Logins<'a>,
    endpoint: Endpoint,
    api: Url,
    /// It is looked for when the registry first asks, since a helper may prompt the user.
    login: OnceLock<Result<Option<Login>>>,
    /// The `Authorization` header that met the last challenge.
    authorization: Mutex<Option<Secret>>,
}

impl<'a> Repository<'a> {
    /// Finds out how the server is spoken to.
    pub(crate) fn open(
        transport: &'a Transport,
        logins: &'a Logins<'a>,
        endpoint: Endpoint,
    ) -> Result<Self> {
        let api = transport.api_url(&endpoint.server)?;
        Ok(Self {
            transport,
            logins,
            endpoint,
            api,
            login: OnceLock::new(),
            authorization: Mutex::default(),
        })
    }

    /// Fetches the index or manifest that has this tag or digest, and does not check it. If the
    /// registry lacks it or will not show it, the error is of the kind [`ErrorKind::NotFound`].
    pub(crate) fn manifest(&self, version: &str) -> Result<Vec<u8>> {
        let download = Download::start(|mut headers| {
            headers.push(("accept", ACCEPTED_MEDIA_TYPES.into()));
            self.get(&format!("manifests/{version}"), headers)
        })?;
        let bytes = read_document(download).map_err(from_io)?;
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Err(self.not_a_registry());
        }
        Ok(bytes)
    }

    /// Starts to fetch a blob, and does not check it. A manifest may give other URLs for a blob,
    /// but those are never used.
    pub(crate) fn blob(&self, digest: &Digest) -> Result<impl Read + use<'_, 'a>> {
        let path = format!("blobs/{digest}");
        Download::start(move |headers| self.get(&path, headers))
    }

    fn get(&self, path: &str, headers: Headers) -> Result<Reply<'a>> {
        let mut url = self.api.clone();
        url.set_path(&format!("/v2/{}/{path}", self.endpoint.path));
        let mut call = Call { headers, ..Call::get(&self.endpoint.server, url) };
        call.authorization = locked(&self.authorization).clone();
        let mut answer = self.transport.send(call.clone())?;
        // A token may also run out during a pull. A server that a redirect led to has no say in
        // where the login goes.
        if answer.reply.status() == 401
            && answer.is_from_first_server
            && let Some(challenge) = Challenge::best(answer.reply.headers("www-authenticate"))
        {
            let login = self.login().as_ref().ok().and_then(Option::as_ref);
            let authorization = authorize(self.transport, &self.endpoint, &challenge, login)?;
            call.authorization = Some(authorization.ok_or_else(|| self.denied())?);
            locked(&self.authorization).clone_from(&call.authorization);
            answer = self.transport.send(call)?;
        }
        let server = &self.endpoint.server;
        match answer.reply.status() {
            200 | 206 => Ok(answer.reply),
            401 | 403 => Err(self.denied()),
            404 if is_web_page(&answer.reply) => {
                Err(self.not_a_registry().with_kind(ErrorKind::NotFound))
            }
            404 => Err(Error::new(format!("{server} does not have {}/{path}", self.endpoint.path))
                .hint("check the image's name and tag")
                .with_kind(ErrorKind::NotFound)),
            429 => Err(Error::new(format!("{server} is limiting the rate of requests"))
                .hint("try again later, or log in to it")),
            status => Err(Error::new(format!("{server} answered {status}"))
                .hint("try again later, or tell the registry's owner")),
        }
    }

    /// If the search fails, the pull goes on with no login, since the image may be public.
    fn login(&self) -> &Result<Option<Login>> {
        self.login.get_or_init(|| {
            if self.transport.is_named_by_user {
                self.logins.find(&self.endpoint)
            } else {
                Ok(None)
            }
        })
    }

    /// Registries give the same answer for a private repository as for one that does not exist.
    fn denied(&self) -> Error {
        let Endpoint { server, path } = &self.endpoint;
        let wants_login = format!("{server} does not have {path}, or wants a login for it");
        let log_in = format!(
            "check the name, or log in with `docker login {server}` or `podman login {server}`"
        );
        let error = match self.login.get() {
            _ if !self.transport.is_named_by_user => Error::new(wants_login).hint(TRUST_HINT),
            Some(Ok(Some(_))) => {
                Error::new(format!("{server} does not have {path}, or refuses your login for it"))
                    .hint(log_in)
            }
            Some(Err(error)) => {
                Error { cause: format!("{wants_login}; {}", error.cause), ..error.clone() }
            }
            _ => Error::new(wants_login).hint(log_in),
        };
        error.with_kind(ErrorKind::NotFound)
    }

    fn not_a_registry(&self) -> Error {
        let server = &self.endpoint.server;
        Error::new(format!("{server} does not answer as a registry does")).hint(format!(
            "if its API is on another host, add a [[registry]] table with `prefix = \"{server}\"` and \
             `location = \"HOST\"` to ~/.config/containers/registries.conf"
        ))
    }
}

fn is_web_page(reply: &Reply<'_>) -> bool {
    reply.headers("content-type").any(|kind| kind.starts_with("text/html"))
}
