//! What Prometheus is told. Each label has a fixed set of values, whatever callers send.

use std::time::Duration;

use axum::http::{Method, StatusCode};
use callboard_core::Status;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

const METHODS: [&str; 5] = ["GET", "HEAD", "POST", "PUT", "DELETE"];
const BUCKET_SECONDS: [f64; 10] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0];

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    tasks: Family<Labels, Gauge>,
    workers: Gauge,
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("callboard"),
            tasks: Family::default(),
            workers: Gauge::default(),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(BUCKET_SECONDS)),
        };
        let Self { registry, tasks, workers, requests, durations } = &mut metrics;
        registry.register("tasks", "Tasks on the board", tasks.clone());
        registry.register("workers", "Workers whose offer is in force", workers.clone());
        registry.register("http_requests", "Requests that this server answered", requests.clone());
        registry.register("http_request_duration_seconds", "Time until a reply began", durations.clone());
        metrics
    }

    pub fn observe(&self, method: &Method, route: &str, status: StatusCode, took: Duration) {
        let method = METHODS.into_iter().find(|known| method == known).unwrap_or("other");
        let mut labels = vec![("method", method.to_owned()), ("route", route.to_owned())];
        self.durations.get_or_create(&labels).observe(took.as_secs_f64());
        labels.push(("status", status.as_str().to_owned()));
        self.requests.get_or_create(&labels).inc();
    }

    pub fn render(&self, tasks: &[(Status, u64)], workers: usize) -> String {
        for status in Status::ALL {
            let count = tasks.iter().find(|(of, _)| *of == status).map_or(0, |(_, count)| *count);
            self.tasks.get_or_create(&vec![("status", status.to_string())]).set(count as i64);
        }
        self.workers.set(workers as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any text");
        text
    }
}
