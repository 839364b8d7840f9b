//! Registry credentials, from a pull secret or from the user's Docker configuration.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use serde_json::Value;
use windlass_model::redact::MASK;

use crate::Error;
use crate::config_map::name_of;

/// What `docker login` files Docker Hub under.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

/// Anonymous by default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credentials(pub(super) RegistryAuth);

impl Default for Credentials {
    fn default() -> Self {
        Self(RegistryAuth::Anonymous)
    }
}

impl Credentials {
    pub fn basic(user: &str, password: &str) -> Self {
        Self(RegistryAuth::Basic(user.to_owned(), password.to_owned()))
    }

    /// What `docker login` or `oras login` left for this reference's registry, if anything.
    /// Blocks while a credential helper runs.
    pub fn of_user(reference: &str) -> Result<Self, Error> {
        let reference = super::parse(reference)?;
        let folder = std::env::var_os("DOCKER_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".docker")));
        let Some(path) =
            folder.map(|folder| folder.join("config.json")).filter(|path| path.exists())
        else {
            return Ok(Self::default());
        };
        let unreadable = |cause: String| {
            Error::Invalid(format!(
                "cannot read {}: {cause}; sign in again with `docker login`",
                path.display()
            ))
        };
        let bytes = std::fs::read(&path).map_err(|error| unreadable(error.to_string()))?;
        let config: Value =
            serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
        let server =
            if reference.registry() == "docker.io" { DOCKER_HUB } else { reference.registry() };
        let helper = config["credHelpers"][server]
            .as_str()
            .or(config["credsStore"].as_str())
            .filter(|helper| !helper.is_empty());
        let helped = helper.map(|helper| ask_helper(helper, server)).transpose()?.flatten();
        Ok(helped.or_else(|| Self::among(&config["auths"], &reference)).unwrap_or_default())
    }

    /// The entry of a pull secret for this reference's registry. No other entry is ever sent.
    pub fn of_secret(secret: &Value, reference: &str) -> Result<Self, Error> {
        let reference = super::parse(reference)?;
        let decode = |key: &str| {
            serde_json::from_slice::<Value>(
                &BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?,
            )
            .ok()
        };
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

    /// As for the kubelet, an entry may name a path, and the longest match wins.
    fn among(auths: &Value, reference: &Reference) -> Option<Self> {
        let place = format!("{}/{}/", reference.registry(), reference.repository());
        let entries = auths.as_object()?.iter().map(|(server, entry)| (scope(server), entry));
        let (_, entry) = entries
            .filter(|(scope, _)| place.starts_with(scope))
            .max_by_key(|(scope, _)| scope.len())?;
        if let (Some(user), Some(password)) =
            (entry["username"].as_str(), entry["password"].as_str())
        {
            return Some(Self::basic(user, password));
        }
        let pair = String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
        pair.split_once(':').map(|(user, password)| Self::basic(user, password))
    }

    /// A registry's error may quote what it was sent.
    pub(super) fn mask(&self, text: &str) -> String {
        match &self.0 {
            RegistryAuth::Basic(user, password) if !password.is_empty() => text
                .replace(&BASE64_STANDARD.encode(format!("{user}:{password}")), MASK)
                .replace(password, MASK),
            _ => text.to_owned(),
        }
    }
}

/// A server as Docker writes it, reduced to `registry/` or `registry/path/`.
fn scope(server: &str) -> String {
    let server = server.split_once("://").map_or(server, |(_, rest)| rest).trim_end_matches('/');
    let server = server.strip_suffix("/v1").or(server.strip_suffix("/v2")).unwrap_or(server);
    format!(
        "{}/",
        server
            .strip_prefix("index.")
            .filter(|rest| rest.starts_with("docker.io"))
            .unwrap_or(server)
    )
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
    Ok(answer["Username"]
        .as_str()
        .zip(answer["Secret"].as_str())
        .map(|(user, password)| Credentials::basic(user, password)))
}
