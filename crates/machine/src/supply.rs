//! Gets each part from the host or the cache, and fetches it if neither has it.

use std::path::Path;

use common::{Error, Result};

use crate::{
    apt::{Apt, with_next_step},
    cache::{PACKAGES, Writer},
    catalog::{Bundle, Tool},
    program::Program,
    search::{Rejection, Search},
};

/// The source of parts for one request.
pub(crate) struct Supply<'a> {
    pub search: &'a Search<'a>,
    pub writer: &'a Writer<'a>,
    pub on_notice: &'a mut dyn FnMut(String),
}

impl Supply<'_> {
    /// Gets a program, by preference from the installation `near`.
    pub(crate) fn tool<T>(
        &mut self,
        tool: &Tool,
        near: Option<&Path>,
        accept: fn(&Search<'_>, Program) -> Result<T, String>,
    ) -> Result<T> {
        self.get(tool.names[0], tool.bundle, |search| look_for(search, tool, near, accept))
    }

    /// Returns what `look` finds. If that is nothing, it fetches `bundle` and looks again.
    pub(crate) fn get<T>(
        &mut self,
        name: &str,
        bundle: &Bundle,
        look: impl Fn(&Search<'_>) -> Result<T, Rejection>,
    ) -> Result<T> {
        let rejection = match look(self.search) {
            Ok(found) => return Ok(found),
            Err(rejection) => rejection,
        };
        let request = self.search.request;
        let unavailable = || missing(name, bundle, rejection.as_deref());
        let apt = Apt::find(request).filter(|apt| !apt.lacks(bundle)).ok_or_else(unavailable)?;
        (self.on_notice)(format!("fetching {} for the virtual machine, through apt", bundle.name));
        let folder = request.cache.join(PACKAGES).join(bundle.name);
        self.writer.create(&folder, |root, temporary| {
            match apt.fetch(bundle, root, temporary) {
                Ok(true) => Ok(()),
                Ok(false) => Err(unavailable()),
                Err(error) => Err(with_next_step(error, bundle)),
            }
        })?;
        look(self.search).map_err(|rejection| missing(name, bundle, rejection.as_deref()))
    }
}

/// Looks for a program, and fetches nothing.
pub(crate) fn look_for<T>(
    search: &Search<'_>,
    tool: &Tool,
    near: Option<&Path>,
    accept: fn(&Search<'_>, Program) -> Result<T, String>,
) -> Result<T, Rejection> {
    search.program(&search.program_folders(near), tool.names, |program| accept(search, program))
}

/// Describes a part that cannot be had.
pub(crate) fn missing(name: &str, bundle: &Bundle, rejection: Option<&str>) -> Error {
    let cause = match rejection {
        Some(rejection) => format!("the virtual machine needs {name}, and {rejection}"),
        None => format!("the virtual machine needs {name}, which was not found"),
    };
    Error::new(cause).hint(bundle.by_hand)
}
