//! The proxies that a package manager's own config sets.

use secrets::Secret;
use url::Url;

/// How a package manager reaches a registry, whatever the host's proxy variables say.
#[derive(Clone, Debug, PartialEq)]
pub enum ProxyChoice {
    /// It uses no proxy.
    Direct,
    /// It uses the proxy at this URL, which may hold a login.
    Through(Secret),
}

/// A choice of proxy, with the registries that it is for.
pub(crate) struct ProxySetting {
    /// `SCHEME://` for every host, or `SCHEME://HOST` for one.
    pub place: String,
    pub choice: ProxyChoice,
}

impl ProxySetting {
    /// Returns the choice for a registry. One for its host comes first, and then the last one set.
    pub(crate) fn choice_for(settings: &[Self], url: &Url) -> Option<ProxyChoice> {
        let any_host = format!("{}://", url.scheme());
        let this_host = format!("{any_host}{}", url.host_str()?);
        let find = |place: &str| settings.iter().rfind(|setting| setting.place == place);
        Some(find(&this_host).or(find(&any_host))?.choice.clone())
    }
}
