//! Samples by measure and contender, kept between runs so that suites can run one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use windlass_e2e::repo;

const FOLDER: &str = "target/bench";
const SAMPLES: &str = "samples.json";

pub struct Results {
    pub samples: BTreeMap<String, BTreeMap<String, Vec<f64>>>,
    /// What this run has measured; its first sample replaces an earlier run's.
    fresh: BTreeSet<(String, String)>,
    only: Vec<String>,
}

impl Results {
    pub fn load(only: Vec<String>) -> Self {
        let kept = fs::read(repo(FOLDER).join(SAMPLES)).ok();
        let samples = kept.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Self { samples, fresh: BTreeSet::new(), only }
    }

    pub fn wants(&self, contender: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only == contender)
    }

    pub fn add(&mut self, measure: &str, contender: &str, value: f64) {
        eprintln!("{contender}: {measure}: {value:.3}");
        let samples =
            self.samples.entry(measure.into()).or_default().entry(contender.into()).or_default();
        if self.fresh.insert((measure.into(), contender.into())) {
            samples.clear();
        }
        samples.push(value);
        self.save_beside(SAMPLES, &serde_json::json!(self.samples).to_string());
    }

    pub fn of(&self, measure: &str, contender: &str) -> Option<&[f64]> {
        self.samples.get(measure)?.get(contender).map(Vec::as_slice)
    }

    pub fn median(&self, measure: &str, contender: &str) -> Option<f64> {
        self.of(measure, contender).map(median)
    }

    pub fn most(&self, measure: &str, contender: &str) -> Option<f64> {
        self.of(measure, contender).map(|samples| quantile(samples, 1.0))
    }

    pub fn save_beside(&self, file: &str, text: &str) {
        fs::create_dir_all(repo(FOLDER))
            .and_then(|()| fs::write(repo(FOLDER).join(file), text))
            .expect("saving results");
    }
}

/// Of an even number of samples, the mean of the middle two.
pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

/// By nearest rank.
pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((share * sorted.len() as f64).ceil() as usize).saturating_sub(1)]
}
