//! Fetches packages through the user's own apt, with no privilege, and installs nothing.
//!
//! apt chooses the mirror and the versions, and checks each signature and hash. No script of a
//! package is run.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use common::{Context, Error, Result, record};

use crate::{
    catalog::{Bundle, Package},
    parts::Request,
    program::run,
};

const APT_GET: &str = "/usr/bin/apt-get";
const APT_CACHE: &str = "/usr/bin/apt-cache";
const DPKG_DEB: &str = "/usr/bin/dpkg-deb";
const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";
/// The user's variables that tell apt how to reach its mirrors.
const VARIABLES: [&str; 5] =
    ["http_proxy", "https_proxy", "no_proxy", "APT_CONFIG", "SSL_CERT_FILE"];
/// Any list of a distribution's packages has this one.
const COMMON_PACKAGE: &str = "apt";
/// The host's hooks would act on the host's own lists, which a private update does not change.
const WITHOUT_HOOKS: &str = "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n\
                             #clear APT::Update::Post-Invoke-Success;\n";

/// The host's apt.
pub(crate) struct Apt<'a> {
    request: &'a Request<'a>,
    /// The folder with lists of packages that stand in for the host's.
    private_state: Option<PathBuf>,
}

impl<'a> Apt<'a> {
    /// Returns `None` on a distribution that has no apt.
    pub(crate) fn find(request: &'a Request<'a>) -> Option<Self> {
        let is_installed =
            [APT_GET, APT_CACHE, DPKG_DEB].iter().all(|path| Path::new(path).exists());
        is_installed.then_some(Self { request, private_state: None })
    }

    /// Returns whether the lists are there, and yet have no usable version of a bundle.
    pub(crate) fn lacks(&self, bundle: &Bundle) -> bool {
        self.choose(bundle).is_ok_and(|offer| offer.has_lists && offer.main.is_none())
    }

    /// Unpacks a bundle into `root`, with those of its dependencies that the host lacks. Returns
    /// `false` if the user's package source does not have it.
    pub(crate) fn fetch(mut self, bundle: &Bundle, root: &Path, temporary: &Path) -> Result<bool> {
        let archives = temporary.join("archives");
        record::private_folder(&archives)?;
        let offer = self.choose(bundle)?;
        if offer.has_lists && offer.main.is_none() {
            return Ok(false);
        }
        // A mirror drops the versions that old lists name.
        if !offer.has_lists || self.download(bundle, &offer, &archives).is_err() {
            let updated = self.update_privately(temporary);
            let offer = self.choose(bundle)?;
            if offer.main.is_none() {
                return updated.map(|()| false);
            }
            fs::remove_dir_all(&archives).cannot_at("remove", &archives)?;
            record::private_folder(&archives)?;
            self.download(bundle, &offer, &archives)?;
        }
        for archive in fs::read_dir(&archives).cannot_at("list", &archives)?.flatten() {
            let mut unpack = self.command(DPKG_DEB);
            unpack.arg("--extract").arg(archive.path()).arg(root);
            run(&mut unpack, &format!("unpack {}", archive.file_name().display()))?;
        }
        Ok(true)
    }

    fn choose(&self, bundle: &Bundle) -> Result<Offer> {
        let packages = bundle.choices.iter().chain(bundle.extras);
        let mut list = self.apt(APT_CACHE);
        list.args(["madison", COMMON_PACKAGE]).args(packages.map(|package| package.name));
        Ok(Offer::parse(bundle, &run(&mut list, "read apt's lists")?))
    }

    fn download(&self, bundle: &Bundle, offer: &Offer, archives: &Path) -> Result<()> {
        let wanted: Vec<&str> = offer.main.iter().chain(&offer.extras).copied().collect();
        let mut simulate = self.apt(APT_GET);
        simulate.args(["install", "--simulate", "--no-install-recommends"]).args(&wanted);
        if !bundle.only.is_empty() {
            // These are needed even where the host has them, since it may not let users read them.
            simulate.args(["-o", "Dir::State::status=/dev/null"]);
        }
        let plan = run(&mut simulate, &format!("work out what {} depends on", bundle.name))?;
        let mut names = to_install(&plan, bundle.only);
        names.extend(wanted);

        let mut download = self.apt(APT_GET);
        download.arg("download").args(names).current_dir(archives);
        run(&mut download, &format!("download {}", bundle.name)).map(drop)
    }

    /// Fetches new lists into `folder`, and uses them from then on, even if some are missing.
    fn update_privately(&mut self, folder: &Path) -> Result<()> {
        record::private_folder(&folder.join("lists/partial"))?;
        let config = folder.join("apt.conf");
        fs::write(&config, WITHOUT_HOOKS).cannot_at("write", &config)?;
        self.private_state = Some(folder.to_owned());
        let mut update = self.apt(APT_GET);
        update.args(["update", "-o", "APT::Update::Error-Mode=any", "-c"]).arg(config);
        run(&mut update, "fetch apt's lists").map(drop)
    }

    fn apt(&self, program: &str) -> Command {
        let mut command = self.command(program);
        if let Some(folder) = &self.private_state {
            let folder = folder.display();
            command.arg("-o").arg(format!("Dir::State::Lists={folder}/lists"));
            command.arg("-o").arg(format!("Dir::Cache={folder}"));
        }
        command
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir("/").env_clear().env("PATH", SYSTEM_PATH).env("LC_ALL", "C");
        for name in VARIABLES {
            if let Some(value) = env::var_os(name)
                && self.request.may_use(Path::new(&value))
            {
                command.env(name, value);
            }
        }
        command
    }
}

/// Adds the next step to a failure of apt's.
pub(crate) fn with_next_step(error: Error, bundle: &Bundle) -> Error {
    if error.hint.is_some() {
        return error;
    }
    error.hint(format!("check that apt can reach its mirror, or {}", bundle.by_hand))
}

/// What the user's package source has of a bundle.
#[derive(Debug, PartialEq)]
struct Offer {
    has_lists: bool,
    main: Option<&'static str>,
    extras: Vec<&'static str>,
}

impl Offer {
    /// Reads the lines `NAME | VERSION | SOURCE` that `apt-cache madison` prints.
    fn parse(bundle: &Bundle, listing: &str) -> Self {
        let mut versions = Vec::new();
        for line in listing.lines().filter(|line| line.ends_with("Packages")) {
            let mut fields = line.split('|').map(str::trim);
            versions.extend(fields.next().zip(fields.next()));
        }
        let is_offered = |package: &&Package| {
            let mut own = versions.iter().filter(|(name, _)| *name == package.name);
            own.any(|(_, version)| leading_numbers(version).as_slice() >= package.minimum)
        };
        Self {
            has_lists: !versions.is_empty(),
            main: bundle.choices.iter().find(is_offered).map(|package| package.name),
            extras: bundle.extras.iter().filter(is_offered).map(|package| package.name).collect(),
        }
    }
}

/// Returns the numbers with which a version of Debian's starts, without its epoch.
fn leading_numbers(version: &str) -> Vec<u32> {
    let version = version.split_once(':').map_or(version, |(_, rest)| rest);
    let dotted =
        version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    dotted.split('.').map_while(|number| number.parse().ok()).collect()
}

/// Returns the packages that a simulated install would add or upgrade.
fn to_install<'a>(plan: &'a str, only: &[&str]) -> BTreeSet<&'a str> {
    let names = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    names
        .filter(|name| only.is_empty() || only.iter().any(|start| name.starts_with(start)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{DOCKERD, KERNEL, VIRTIOFSD};

    fn listing(versions: &[(&str, &str)]) -> String {
        let line = |(name, version): &(&str, &str)| {
            format!("  {name} | {version} | http://mirror.test stable/main amd64 Packages\n")
        };
        versions.iter().map(line).collect()
    }

    #[test]
    fn a_version_that_is_too_old_is_not_offered() {
        for (version, is_offered) in
            [("1.10.0-1", false), ("1.9.9", false), ("1.13.2-1", true), ("1:2.0~rc1", true)]
        {
            let offer = Offer::parse(VIRTIOFSD.bundle, &listing(&[("virtiofsd", version)]));
            assert_eq!(offer.main.is_some(), is_offered, "{version}");
        }
        let versions =
            [("docker.io", "20.10"), ("docker-compose", "1.29.2-3"), ("docker-cli", "26")];
        assert_eq!(
            Offer::parse(DOCKERD.bundle, &listing(&versions)),
            Offer { has_lists: true, main: Some("docker.io"), extras: vec!["docker-cli"] }
        );
        assert!(!Offer::parse(DOCKERD.bundle, "").has_lists);
    }

    #[test]
    fn of_a_kernels_dependencies_only_its_own_files_are_fetched() {
        let plan =
            "Remv a [1]\nInst kmod (30 Debian [amd64])\nInst linux-modules-6 [1] (2 D)\nConf b (1)";
        assert_eq!(to_install(plan, &[]), ["kmod", "linux-modules-6"].into());
        assert_eq!(to_install(plan, KERNEL.only), ["linux-modules-6"].into());
    }
}
