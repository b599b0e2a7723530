//! The methods and the path of a network rule.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::request::{Request, Segments, UPGRADE, decode};
use crate::wildcard::matches_pieces;

/// The requests that a rule covers. The default covers all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct RequestPattern {
    /// In upper case. Empty for any method.
    pub methods: Vec<String>,
    /// Empty for any path, or starting with `/`. `*` stands for part of a segment, and `**` for any
    /// number of segments.
    pub path: String,
}

impl RequestPattern {
    /// Parses the two parts of a rule. An error says what to write instead.
    pub(super) fn parse(methods: &str, path: &str) -> Result<Self, String> {
        let methods: Vec<_> = methods
            .split([',', '|'])
            .map(str::trim)
            .filter(|name| !matches!(*name, "" | "*"))
            .map(str::to_ascii_uppercase)
            .collect();
        let is_method =
            |name: &String| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
        let is_dots = |segment: &str| matches!(&decode(segment.as_bytes())[..], b"." | b"..");
        // What stands before a space and is no method is most likely a second host.
        if !methods.iter().all(is_method) {
            return Err("give one host to each rule, such as `docs.example.com`".into());
        }
        if path.contains(['?', '#']) {
            return Err(
                "a rule does not look at the query; leave out the `?` or `#` and what follows"
                    .into(),
            );
        }
        if path.split('/').any(is_dots) {
            return Err("write the path without `.` and `..`".into());
        }
        if path.split('/').any(|segment| segment.contains("**") && segment != "**") {
            return Err("`**` stands alone between slashes, as in `/docs/**`".into());
        }
        Ok(Self { methods, path: path.to_owned() })
    }

    /// The pattern for this one request and no other.
    pub(super) fn exact(request: &Request) -> Self {
        const SPECIAL: &AsciiSet = &CONTROLS.add(b'*').add(b' ').add(b'?').add(b'#');
        Self {
            methods: vec![request.method.clone()],
            path: utf8_percent_encode(request.path(), SPECIAL).to_string(),
        }
    }

    pub(super) fn covers_all(&self) -> bool {
        self.methods.is_empty() && self.covers_any_path()
    }

    /// Whether `bound` covers all that this does. A path is within its equal, or a `PREFIX/**` above it.
    pub(super) fn is_within(&self, bound: &Self) -> bool {
        let covers_methods = bound.methods.is_empty()
            || !self.methods.is_empty()
                && self.methods.iter().all(|name| bound.methods.contains(name));
        let is_beneath =
            bound.path.strip_suffix("**").is_some_and(|top| self.path.starts_with(top));
        covers_methods && (bound.covers_any_path() || self.path == bound.path || is_beneath)
    }

    pub(super) fn only_reads(&self) -> bool {
        !self.methods.is_empty()
            && self.methods.iter().all(|name| matches!(&**name, "GET" | "HEAD"))
    }

    /// Whether the pattern covers `request` in a rule that allows: it matches the plain reading of the
    /// path, and no other reading leads out of it.
    pub(super) fn allows(&self, request: &Request) -> bool {
        if !self.covers_method(request) {
            return false;
        }
        let pattern: Vec<_> = self.path.split('/').skip(1).collect();
        self.covers_any_path()
            || !request.has_hidden_parent && matches_path(&pattern, &request.plain_segments)
    }

    /// Whether the pattern covers `request` in a rule that denies or asks: it matches any reading of
    /// the path, in any case. Here `GET` also covers whatever else may read.
    pub(super) fn restricts(&self, request: &Request) -> bool {
        let may_read = request.method == UPGRADE || request.may_be_git_fetch();
        let counts_as_get = may_read && self.methods.iter().any(|name| name == "GET");
        if !counts_as_get && !self.covers_method(request) {
            return false;
        }
        let path = self.path.to_ascii_lowercase();
        let pattern: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let plain: Segments =
            request.plain_segments.iter().map(|segment| segment.to_ascii_lowercase()).collect();
        self.covers_any_path()
            || matches_path(&pattern, &plain)
            || matches_path(&pattern, &request.lenient_segments)
    }

    fn covers_any_path(&self) -> bool {
        matches!(&*self.path, "" | "/**")
    }

    fn covers_method(&self, request: &Request) -> bool {
        let covers =
            |name: &String| *name == request.method || name == "GET" && request.only_reads();
        self.methods.is_empty() || self.methods.iter().any(covers)
    }
}

/// Whether the segments of a path match those of a `pattern`, in which `**` stands for any segments.
fn matches_path(pattern: &[&str], segments: &[Vec<u8>]) -> bool {
    let pieces: Vec<_> = pattern.split(|part| *part == "**").collect();
    matches_pieces(&pieces, segments, |part, segment| matches_segment(part, segment))
}

/// Whether one segment matches `pattern`, in which `*` stands for anything. An empty segment matches
/// only an empty pattern.
fn matches_segment(pattern: &str, segment: &[u8]) -> bool {
    let decoded: Vec<_> = pattern.split('*').map(|piece| decode(piece.as_bytes())).collect();
    let pieces: Vec<_> = decoded.iter().map(Vec::as_slice).collect();
    segment.is_empty() == pattern.is_empty() && matches_pieces(&pieces, segment, u8::eq)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn pair(rule: &str, request: &str) -> (RequestPattern, Request) {
        let (methods, path_pattern) = rule.split_once(' ').unwrap();
        let (method, path) = request.split_once(' ').unwrap();
        (RequestPattern::parse(methods, path_pattern).unwrap(), Request::new(method, path))
    }

    #[test]
    fn a_rule_that_allows_covers_only_the_plain_reading() {
        for (rule, request, covered) in [
            ("GET /a/**", "GET /a", true),
            ("GET /a/**", "HEAD /a/b/c", true),
            ("GET /a/**", "GET /ab", false),
            ("GET /a/**", "POST /a/b", false),
            ("GET /a/**", "UPGRADE /a/b", false),
            ("GET /a/**", "POST /a/r.git/git-upload-pack", false),
            ("GET /a/**", "GET /a/../b", false),
            ("GET /a/**", "GET /a/..%2fb", false),
            ("GET /a/**", "GET /a/%252e%252e/b", false),
            ("GET /a/**", "GET /a/..;/b", false),
            ("GET /a/**", "GET /a/..\\b", false),
            ("GET /*", "GET /@scope%2fname", true),
            ("GET /", "GET /x", false),
            ("POST,PUT /r/*/pulls", "PUT /r/x/pulls", true),
            ("* /r/*/pulls", "PUT /r//pulls", false),
            ("* /r/*/pulls", "PUT /r/x/y/pulls", false),
            ("* /**/*.tgz", "GET /a/b/c.tgz", true),
        ] {
            let (pattern, parsed) = pair(rule, request);
            assert_eq!(pattern.allows(&parsed), covered, "{rule} and {request}");
        }
    }

    #[test]
    fn get_allows_a_post_only_once_it_is_known_to_be_gits_fetch() {
        let (pattern, mut fetch) = pair("GET /a/**", "POST /a/r.git/git-upload-pack");
        assert!(pattern.restricts(&fetch) && !pattern.allows(&fetch));
        fetch.confirm_git_fetch();
        assert!(pattern.restricts(&fetch) && pattern.allows(&fetch));

        for other in ["POST /a/notes", "PUT /a/r.git/git-upload-pack"] {
            let (pattern, mut request) = pair("GET /a/**", other);
            request.confirm_git_fetch();
            assert!(!pattern.allows(&request), "{other}");
        }
    }

    #[test]
    fn a_rule_that_restricts_covers_every_reading() {
        for request in
            ["/admin/x", "/ADMIN/x/", "//admin//x", "/%61dmin/x", "/admin%2fx", "/a/..%2fadmin;v/x"]
        {
            let (pattern, parsed) = pair("POST /admin/*", &format!("post {request}"));
            assert!(pattern.restricts(&parsed), "{request}");
        }
        let (pattern, parsed) = pair("POST /admin/*", "GET /admin/x");
        assert!(!pattern.restricts(&parsed));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn what_is_sent_is_what_was_checked(path in r"(/(\.|%2e|%2f|%|a|\*|;){0,3}){1,5}") {
            let request = Request::new("GET", &path);
            prop_assert_eq!(&Request::new("GET", request.path()), &request);
            prop_assert!(request.has_hidden_parent || RequestPattern::exact(&request).allows(&request));
        }
    }
}
