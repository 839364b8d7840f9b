//! Logs on standard error, and traces for an OTLP collector.

use std::fmt::{self, Write as _};
use std::time::Duration;

use anyhow::{Context, Result};
use opentelemetry::trace::TracerProvider as _;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::Layer;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const TRACES_PATH: &str = "/v1/traces";
/// A collector that is down must not hold up a stop.
const LAST_EXPORT_DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, clap::Args)]
pub struct LogArgs {
    /// Text, in colour on a terminal, or one JSON object a line
    #[arg(long, value_name = "FORMAT", default_value = "text", help_heading = "Logs and traces")]
    log_format: LogFormat,

    /// error, warn, info, debug or trace; or a list such as info,windlass_engine=debug
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = parse_filter)]
    #[arg(help_heading = "Logs and traces")]
    log_level: Targets,

    /// Export a span for each reconcile to this OTLP/HTTP collector, such as http://localhost:4318
    #[arg(long, value_name = "URL", env = "OTEL_EXPORTER_OTLP_ENDPOINT", hide_env_values = true)]
    #[arg(value_parser = parse_collector, help_heading = "Logs and traces")]
    otlp_endpoint: Option<String>,
}

/// Dropping it sends the spans that are still buffered.
pub struct Logging(Option<SdkTracerProvider>);

impl LogArgs {
    pub fn start(&self) -> Result<Logging> {
        let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let logs = match self.log_format {
            LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
            LogFormat::Text => {
                let colour = crate::output::shows_colour(&std::io::stderr());
                layer
                    .with_target(false)
                    .with_ansi(colour)
                    .fmt_fields(debug_fn(write_field).delimited(" "))
                    .boxed()
            }
        };
        let provider = self.otlp_endpoint.as_deref().map(tracer_provider).transpose()?;
        let traces = provider.as_ref().map(|provider| {
            // Only our own spans: the exporter's HTTP client would otherwise trace itself.
            let ours = Targets::new().with_target("windlass", LevelFilter::DEBUG);
            tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("windlass"))
                .with_filter(ours)
        });
        tracing_subscriber::registry()
            .with(logs.with_filter(self.log_level.clone()))
            .with(traces)
            .try_init()?;
        Ok(Logging(provider))
    }
}

impl Drop for Logging {
    fn drop(&mut self) {
        if let Some(Err(error)) =
            self.0.take().map(|provider| provider.shutdown_with_timeout(LAST_EXPORT_DEADLINE))
        {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn tracer_provider(url: &str) -> Result<SdkTracerProvider> {
    windlass_kube::install_tls_provider();
    let exporter = SpanExporter::builder()
        .with_http()
        .with_endpoint(url)
        .build()
        .context("cannot use --otlp-endpoint")?;
    let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "windlass".to_owned());
    let resource = Resource::builder().with_service_name(name).build();
    Ok(SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build())
}

fn parse_collector(text: &str) -> Result<String, String> {
    if !text.starts_with("http://") && !text.starts_with("https://") {
        return Err("expected a URL such as http://localhost:4318".to_owned());
    }
    let base = text.trim_end_matches('/');
    Ok(format!("{}{TRACES_PATH}", base.strip_suffix(TRACES_PATH).unwrap_or(base)))
}

/// Stricter than `Targets`, which takes a misspelt level for a module and then logs nothing.
fn parse_filter(text: &str) -> Result<Targets, String> {
    let mut filter = Targets::new().with_default(LevelFilter::INFO);
    for part in text.split(',').map(str::trim) {
        let (target, level) =
            part.split_once('=').map_or((None, part), |(target, level)| (Some(target), level));
        let parsed = level.parse::<LevelFilter>().ok().filter(|_| !level.is_empty());
        let level = parsed
            .ok_or_else(|| format!("{level:?} is not one of error, warn, info, debug, trace"))?;
        filter = match target {
            Some(target) => filter.with_target(target, level),
            None => filter.with_default(level),
        };
    }
    Ok(filter)
}

fn write_field(writer: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    if field.name() != "message" {
        write!(writer, "{field}=")?;
    }
    write!(OneLine(writer), "{value:?}")
}

/// Escapes control characters, so that text from a plugin or an object cannot forge a log line.
struct OneLine<'a, 'w>(&'a mut Writer<'w>);

impl fmt::Write for OneLine<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if !text.contains(char::is_control) {
            return self.0.write_str(text);
        }
        text.chars().try_for_each(|character| match character.is_control() {
            true => write!(self.0, "{}", character.escape_default()),
            false => self.0.write_char(character),
        })
    }
}
