//! The fixed order in which handlers are offered a request.

use super::{
    git::handler::GitHandler,
    github::handler::GitHubHandler,
    handler::Handler,
    images::{ImageHandler, ImageSetup},
    local_answers::LocalAnswerHandler,
    packages::{PackageHandler, PackageSetup},
    plain::PlainHandler,
};
use crate::{
    failure::Failure,
    http::{exchange::Exchange, reply::Reply},
};

/// The handlers of one sandbox.
pub(crate) struct HandlerChain(Vec<Box<dyn Handler>>);

impl HandlerChain {
    /// Builds the handlers. git comes first, so that no other rule can let a push through unjudged.
    pub(crate) fn new(packages: Option<PackageSetup>, images: Option<ImageSetup>) -> Self {
        let plain = PlainHandler::new(packages.as_ref());
        let mut handlers: Vec<Box<dyn Handler>> = vec![
            Box::new(GitHandler::default()),
            Box::new(GitHubHandler),
            Box::new(LocalAnswerHandler),
        ];
        if let Some(setup) = packages {
            handlers.push(Box::new(PackageHandler::new(setup)));
        }
        if let Some(setup) = images {
            handlers.push(Box::new(ImageHandler::new(setup)));
        }
        handlers.push(Box::new(plain));
        Self(handlers)
    }

    /// Returns the reply of the first handler that takes the request.
    pub(crate) async fn serve(&self, exchange: &mut Exchange<'_>) -> Result<Reply, Failure> {
        for handler in &self.0 {
            if let Some(reply) = handler.serve(exchange).await? {
                return Ok(reply);
            }
        }
        Err(Failure::forbidden("nothing in the gateway serves it"))
    }
}
