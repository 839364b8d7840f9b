//! Components in OCI registries, in the CNCF Wasm artifact layout.

mod credentials;

use std::net::IpAddr;
use std::time::Duration;

use futures::StreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
    WASM_LAYER_MEDIA_TYPE,
};
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::{Value, json};
use windlass_engine::ports::{Clock, SystemClock};
use windlass_model::{Digest, Source, text, time};

use crate::{Error, MAX_COMPONENT_BYTES, gzip};

pub use credentials::Credentials;

const CONFIG_MEDIA_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_MEDIA_TYPE: &str = "application/wasm";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
/// The largest component at about 2 Mbit/s.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);

/// Which registries a host may pull from, and how.
#[derive(Clone, Debug, Default)]
pub struct Registries {
    /// Registries, or paths in them such as `registry.example.com/team`. Empty allows any.
    pub allowed: Vec<String>,
    /// Registries, as `host:port`, that speak plain HTTP. Those on loopback are taken to.
    pub plain_http: Vec<String>,
}

impl Registries {
    /// Whether the reference is well formed and allowed.
    pub fn check(&self, reference: &str) -> Result<(), Error> {
        let parsed = parse(reference)?;
        let place = format!("{}/{}/", parsed.registry(), parsed.repository());
        let covers =
            |allowed: &String| place.starts_with(&format!("{}/", allowed.trim_end_matches('/')));
        if self.allowed.is_empty() || self.allowed.iter().any(covers) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "this host may not pull {reference}; publish it under {}, or have the host's allowed \
             registries widened",
            self.allowed.join(" or ")
        )))
    }
}

#[derive(Default)]
pub struct Publish {
    pub plain_http: bool,
    pub credentials: Credentials,
    /// The component's imports and exports, which the artifact's configuration lists.
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

/// Uploads a component, and returns a `source` that is pinned to it.
pub async fn publish(
    reference: &str,
    component: &[u8],
    options: &Publish,
) -> Result<Source, Error> {
    let target = parse(reference)?;
    if target.digest().is_some() {
        return Err(Error::Invalid(format!(
            "cannot publish to {reference}: give a tag, as the digest follows from the content"
        )));
    }
    let digest = Digest::of(component);
    let client = client(&target, options.plain_http)?;
    let upload = async {
        client.auth(&target, &options.credentials.0, RegistryOperation::Push).await?;
        // The configuration holds the time, so publishing again would change the pinned reference.
        let existing = client
            .pull_manifest_raw(&target, &options.credentials.0, &[OCI_IMAGE_MEDIA_TYPE])
            .await;
        if let Some((manifest, _)) =
            existing.ok().filter(|(manifest, _)| wasm_layer(manifest) == Some(digest))
        {
            return Ok(Digest::of(manifest));
        }
        let (config, manifest) = artifact(component, options);
        client.push_blob(&target, component.to_vec(), &digest.to_string()).await?;
        client.push_blob(&target, config.clone(), &Digest::of(&config).to_string()).await?;
        let media_type = OCI_IMAGE_MEDIA_TYPE.parse().expect("a constant that is a valid header");
        client.push_manifest_raw(&target, manifest.clone(), media_type).await?;
        Ok(Digest::of(manifest))
    };
    let failed = |error| failure("publish to", reference, &options.credentials, &error);
    let manifest = within_deadline(reference, async { upload.await.map_err(failed) }).await?;
    Ok(Source {
        sha256: Some(digest),
        oci: Some(format!("{}@{manifest}", target.whole())),
        ..Source::default()
    })
}

/// The configuration blob and the manifest.
fn artifact(component: &[u8], options: &Publish) -> (String, String) {
    let digest = Digest::of(component);
    let config = json!({
        "created": time::format(SystemClock.now()),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [digest],
        "component": {"imports": options.imports, "exports": options.exports},
    })
    .to_string();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "config": {
            "mediaType": CONFIG_MEDIA_TYPE,
            "digest": Digest::of(&config),
            "size": config.len(),
        },
        "layers": [{
            "mediaType": LAYER_MEDIA_TYPE,
            "digest": digest,
            "size": component.len(),
            "annotations": {"org.opencontainers.image.title": crate::COMPONENT_KEY},
        }],
    });
    (config, manifest.to_string())
}

/// Downloads the component that `expected` or the reference's digest pins.
pub(crate) async fn pull(
    reference: &str,
    expected: Option<Digest>,
    registries: &Registries,
    credentials: &Credentials,
) -> Result<Vec<u8>, Error> {
    let origin = parse(reference)?;
    let client = client(
        &origin,
        registries.plain_http.iter().any(|registry| registry == origin.registry()),
    )?;
    let failed = |error: OciDistributionError| failure("pull", reference, credentials, &error);
    let download = async {
        let accepted =
            [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE];
        let (manifest, _) =
            client.pull_manifest_raw(&origin, &credentials.0, &accepted).await.map_err(failed)?;
        let layer = wasm_layer(&manifest).ok_or_else(|| {
            Error::Invalid(format!(
                "{reference} is not a Wasm artifact with one layer of type {LAYER_MEDIA_TYPE}; \
                 publish it with `windlass push --oci`"
            ))
        })?;
        if let Some(expected) = expected.filter(|expected| *expected != layer) {
            let message = format!(
                "{reference} holds the component {layer}, but plugin.yaml pins {expected}; correct \
                 `source`"
            );
            // A tag may yet be moved to the right content.
            return Err(if origin.digest().is_some() {
                Error::Invalid(message)
            } else {
                Error::Missing(message)
            });
        }
        // The stream fails at its end unless the content has the digest.
        let mut stream =
            client.pull_blob_stream(&origin, layer.to_string().as_str()).await.map_err(failed)?;
        let mut component = Vec::new();
        while let Some(bytes) = stream.next().await {
            component.extend_from_slice(&bytes.map_err(|error| failed(error.into()))?);
            if component.len() > MAX_COMPONENT_BYTES {
                return Err(gzip::too_large(&format!("{reference} holds")));
            }
        }
        Ok(component)
    };
    within_deadline(reference, download).await
}

fn wasm_layer(manifest: &[u8]) -> Option<Digest> {
    let manifest: Value = serde_json::from_slice(manifest).ok()?;
    let is_wasm = |layer: &&Value| {
        layer["mediaType"] == LAYER_MEDIA_TYPE || layer["mediaType"] == WASM_LAYER_MEDIA_TYPE
    };
    match manifest["layers"].as_array()?.iter().filter(is_wasm).collect::<Vec<_>>()[..] {
        [layer] => layer["digest"].as_str()?.parse().ok(),
        _ => None,
    }
}

fn parse(reference: &str) -> Result<Reference, Error> {
    reference.strip_prefix("oci://").unwrap_or(reference).parse().map_err(|error| {
        Error::Invalid(format!(
            "{reference:?} is not an OCI reference ({error}); write it as \
             registry.example.com/team/plugin:tag"
        ))
    })
}

fn client(reference: &Reference, plain_http: bool) -> Result<Client, Error> {
    // It fails only when a provider is installed already, which serves as well.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube uses it too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let registry = reference.resolve_registry();
    // Only this registry: a token service that it names still gets the scheme that it asks for.
    let plain = (plain_http || is_loopback(registry)).then(|| registry.to_owned());
    let config = ClientConfig {
        protocol: ClientProtocol::HttpsExcept(plain.into_iter().collect()),
        use_monolithic_push: true,
        connect_timeout: Some(CONNECT_TIMEOUT),
        read_timeout: Some(SILENCE_TIMEOUT),
        user_agent: concat!("windlass/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    Client::try_from(config).map_err(|error| {
        Error::Unavailable(format!(
            "cannot set up a registry client: {}; install CA certificates, or set SSL_CERT_FILE",
            causes(&error)
        ))
    })
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

async fn within_deadline<T>(
    reference: &str,
    transfer: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(TRANSFER_TIMEOUT, transfer).await.unwrap_or_else(|_| {
        Err(Error::Unavailable(format!(
            "the transfer of {reference} took more than {} s; check the registry",
            TRANSFER_TIMEOUT.as_secs()
        )))
    })
}

fn failure(
    action: &str,
    reference: &str,
    credentials: &Credentials,
    error: &OciDistributionError,
) -> Error {
    let fix = match error {
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_)
        | OciDistributionError::ServerError { code: 401 | 403, .. } => match action {
            "pull" => "name a Secret with valid credentials in `source.pullSecret`",
            _ => "sign in with `docker login` or `oras login`",
        },
        OciDistributionError::RequestError(_) => "check that the registry is up and can be reached",
        _ => "check the reference, and your rights to it",
    };
    let cause = text::clip(&text::one_line(&credentials.mask(&causes(error))), 600);
    Error::Unavailable(format!("cannot {action} {reference}: {cause}; {fix}"))
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
