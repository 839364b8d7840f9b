//! Registry credentials, from a pull secret or from the user's Docker configuration.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use glob::Pattern;
use oci_spec::distribution::Reference;
use serde_json::Value;
use windlass_input as input;
use windlass_model::redact::MASK;

use super::reference::parse;
use crate::Error;
use crate::config_map::name_of;

/// What `docker login` files Docker Hub under.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
const DOCKER_HUB_ALIASES: [&str; 2] = ["index.docker.io", "registry-1.docker.io"];
/// The user name with which a credential helper marks an identity token.
const IDENTITY_TOKEN_USER: &str = "<token>";

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Credentials {
    #[default]
    Anonymous,
    Basic {
        user: String,
        password: String,
    },
    /// A refresh token for the registry's token service.
    IdentityToken(String),
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anonymous => f.write_str("anonymous"),
            Self::Basic { user, .. } => write!(f, "the password of {user}"),
            Self::IdentityToken(_) => f.write_str("an identity token"),
        }
    }
}

impl Credentials {
    pub fn basic(user: &str, password: &str) -> Self {
        Self::Basic { user: user.to_owned(), password: password.to_owned() }
    }

    /// What `docker login` or `oras login` left for this reference's registry, if anything.
    /// Blocks while a credential helper runs.
    pub fn of_user(reference: &str) -> Result<Self, Error> {
        let reference = parse(reference)?;
        let folder = std::env::var_os("DOCKER_CONFIG")
            .filter(|folder| !folder.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".docker")));
        let path = folder.map(|folder| folder.join("config.json"));
        let Some(path) = path.filter(|path| path.exists()) else {
            return Ok(Self::default());
        };
        let unreadable = |cause: String| {
            let path = path.display();
            Error::Invalid(format!(
                "cannot read {path}: {cause}; sign in again with `docker login`"
            ))
        };
        let bytes = std::fs::read(&path).map_err(|error| unreadable(error.to_string()))?;
        let config = settings(&bytes).map_err(|error| unreadable(error.to_string()))?;
        let server =
            if reference.registry() == "docker.io" { DOCKER_HUB } else { reference.registry() };
        let helper = config["credHelpers"][server].as_str().or(config["credsStore"].as_str());
        let helper = helper.filter(|helper| !helper.is_empty());
        let helped = helper.map(|helper| ask_helper(helper, server)).transpose()?.flatten();
        Ok(helped.or_else(|| Self::among(&config["auths"], &reference)).unwrap_or_default())
    }

    /// The entry of a pull secret for this reference's registry. No other entry is ever sent.
    pub fn of_secret(secret: &Value, reference: &str) -> Result<Self, Error> {
        let reference = parse(reference)?;
        let decode =
            |key: &str| settings(&BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
        let auths = decode(".dockerconfigjson")
            .map(|config| config["auths"].clone())
            .or_else(|| decode(".dockercfg"));
        auths.and_then(|auths| Self::among(&auths, &reference)).ok_or_else(|| {
            Error::Missing(format!(
                "the pull secret {name} has no credentials for {registry}; make it with `kubectl \
                 create secret docker-registry {name} --docker-server={registry}`",
                name = name_of(secret),
                registry = reference.registry()
            ))
        })
    }

    /// As for the kubelet, an entry may have wildcards and a path, and the closest match wins:
    /// `*` sorts before any name, and a path after its prefixes.
    fn among(auths: &Value, reference: &Reference) -> Option<Self> {
        let place = Scope::of(&format!("{}/v2/{}", reference.registry(), reference.repository()));
        let entries = auths.as_object()?.iter().map(|(server, entry)| (Scope::of(server), entry));
        entries
            .filter(|(scope, _)| scope.covers(&place))
            .filter_map(|(scope, entry)| Some((scope, Self::of_entry(entry)?)))
            .max_by(|(one, _), (other, _)| one.cmp(other))
            .map(|(_, credentials)| credentials)
    }

    /// Docker and the kubelet read keys in any case, and prefer `auth` to the separate fields.
    fn of_entry(entry: &Value) -> Option<Self> {
        let field = |name: &str| {
            let (_, value) =
                entry.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            value.as_str().filter(|text| !text.is_empty())
        };
        let of_auth = |auth: &str| {
            let packed = auth.replace(['=', '\r', '\n'], "");
            let pair = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(packed).ok()?).ok()?;
            // `echo user:password | base64` leaves a line end.
            let (user, password) = pair.trim_end_matches(['\r', '\n']).split_once(':')?;
            Some(Self::basic(user, password))
        };
        field("identitytoken")
            .map(|token| Self::IdentityToken(token.to_owned()))
            .or_else(|| of_auth(field("auth")?))
            .or_else(|| {
                Some(Self::basic(field("username").unwrap_or_default(), field("password")?))
            })
    }

    /// A registry's error may quote what it was sent.
    pub(super) fn mask(&self, text: &str) -> String {
        match self {
            Self::Basic { user, password } if !password.is_empty() => text
                .replace(&BASE64_STANDARD.encode(format!("{user}:{password}")), MASK)
                .replace(password, MASK),
            Self::IdentityToken(token) => text.replace(token, MASK),
            _ => text.to_owned(),
        }
    }
}

/// To Docker, an empty file is one with no settings.
fn settings(bytes: &[u8]) -> Result<Value, input::Error> {
    let first = input::tool_settings("config.json", bytes)?.into_iter().next();
    Ok(first.map(input::Document::into_value).unwrap_or_default())
}

/// A server as Docker's files name it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Scope {
    host: Vec<String>,
    port: String,
    path: Vec<String>,
}

impl Scope {
    fn of(server: &str) -> Self {
        let server = server.split_once("://").map_or(server, |(_, rest)| rest).to_lowercase();
        let (address, path) = server.split_once('/').unwrap_or((&server, ""));
        let (host, port) = address.split_once(':').unwrap_or((address, ""));
        let host = if DOCKER_HUB_ALIASES.contains(&host) { "docker.io" } else { host };
        let mut path = Vec::from_iter(path.split('/').filter(|it| !it.is_empty()).map(Into::into));
        // The version of the registry's API is no part of a repository's name.
        if path.first().is_some_and(|first| first == "v1" || first == "v2") {
            path.remove(0);
        }
        Self { host: host.split('.').map(Into::into).collect(), port: port.to_owned(), path }
    }

    /// A wildcard stands for one part of a host's name, or less.
    fn covers(&self, place: &Self) -> bool {
        let fits = |(pattern, part): (&String, &String)| {
            Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(part))
        };
        self.host.len() == place.host.len()
            && self.host.iter().zip(&place.host).all(fits)
            && self.port == place.port
            && place.path.starts_with(&self.path)
    }
}

fn ask_helper(helper: &str, server: &str) -> Result<Option<Credentials>, Error> {
    let program = format!("docker-credential-{helper}");
    let run = || {
        let mut child = Command::new(&program)
            .arg("get")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(server.as_bytes())?;
        }
        child.wait_with_output()
    };
    let output = run().map_err(|error| {
        Error::Invalid(format!(
            "cannot run {program}, which your Docker configuration names: {error}; install it, or \
             remove that setting"
        ))
    })?;
    // A helper that knows nothing of the server says so in plain text.
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    Ok(match (answer["Username"].as_str(), answer["Secret"].as_str()) {
        (None, _) | (_, None | Some("")) => None,
        (Some(IDENTITY_TOKEN_USER), Some(token)) => Some(Credentials::IdentityToken(token.into())),
        (Some(user), Some(secret)) => Some(Credentials::basic(user, secret)),
    })
}
