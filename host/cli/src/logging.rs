//! Logs on standard error, and traces for an OTLP collector.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use opentelemetry::trace::TracerProvider as _;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::Layer;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use windlass_model::text::one_line;

use crate::traces;

/// A collector that is down must not hold up a stop.
const LAST_EXPORT_DEADLINE: Duration = Duration::from_secs(2);
/// What `windlass_engine` stands for in a filter.
const ENGINE: [&str; 4] =
    ["windlass_cluster", "windlass_reconcile", "windlass_rollout", "windlass_server"];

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

    /// error, warn, info, debug or trace; or a list such as info,windlass_reconcile=debug
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = parse_filter)]
    #[arg(help_heading = "Logs and traces")]
    log_level: Targets,

    /// Export a span for each reconcile to this OTLP/HTTP collector, such as http://localhost:4318
    /// [default: $OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, or $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL", value_parser = traces::parse_collector)]
    #[arg(help_heading = "Logs and traces")]
    otlp_endpoint: Option<reqwest::Url>,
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
                let fields = debug_fn(write_field).delimited(" ");
                layer.with_target(false).with_ansi(colour).fmt_fields(fields).boxed()
            }
        };
        let provider = traces::provider(self.otlp_endpoint.as_ref());
        let spans = provider.iter().flatten().next().map(|provider| {
            // Only our own spans: the exporter's HTTP client would otherwise trace itself.
            let ours = Targets::new().with_target("windlass", LevelFilter::DEBUG);
            tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("windlass"))
                .with_filter(ours)
        });
        tracing_subscriber::registry()
            .with(logs.with_filter(self.log_level.clone()))
            .with(spans)
            .try_init()?;
        // Variables are often set for a whole cluster, so a bad one must not stop the host.
        let provider = provider.unwrap_or_else(|error| {
            tracing::warn!("no traces are exported: {error:#}");
            None
        });
        if let Some(protocol) = provider.as_ref().and(traces::unsupported_protocol()) {
            tracing::warn!(
                "OTEL_EXPORTER_OTLP_PROTOCOL asks for {protocol}, but traces are sent as \
                 http/protobuf; name the collector's HTTP port, which is usually 4318"
            );
        }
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
            Some("windlass_engine") => filter.with_targets(ENGINE.map(|target| (target, level))),
            Some(target) => filter.with_target(target, level),
            None => filter.with_default(level),
        };
    }
    Ok(filter)
}

/// Escapes control characters, so that text from a plugin or an object cannot forge a log line.
fn write_field(writer: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    if field.name() != "message" {
        write!(writer, "{field}=")?;
    }
    writer.write_str(&one_line(&format!("{value:?}")))
}
