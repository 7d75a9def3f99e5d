//! Reads `/metrics`.

use std::collections::BTreeSet;

use berth_testbed::{Berth, eventually};

pub struct Scrape(pub String);

impl Scrape {
    pub async fn of(berth: &Berth) -> Self {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let response = eventually("/metrics answers", || client.get(berth.http_url() + "/metrics").send()).await;
        assert_eq!(response.headers()["content-type"], "text/plain; version=0.0.4");
        Self(response.text().await.unwrap())
    }

    /// Waits until each of these selectors has its sum.
    pub async fn showing(berth: &Berth, wanted: &[(&str, f64)]) -> Self {
        eventually(&format!("the metrics show {wanted:?}"), || async {
            let scrape = Self::of(berth).await;
            let wrong = wanted.iter().map(|(selector, value)| (selector, scrape.find(selector), value));
            let wrong: Vec<_> = wrong.filter(|(_, found, value)| *found != Some(**value)).collect();
            if wrong.is_empty() { Ok(scrape) } else { Err(wrong) }
        })
        .await
    }

    /// Each series' name, labels and value.
    fn series(&self) -> impl Iterator<Item = (&str, &str, f64)> {
        self.0.lines().filter(|line| !line.starts_with('#')).map(|line| {
            let (series, value) = line.rsplit_once(' ').unwrap();
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            (name, labels, value.parse().unwrap())
        })
    }

    /// The sum of the series that `name label=value ...` selects, if there is any.
    pub fn find(&self, selector: &str) -> Option<f64> {
        let mut words = selector.split(' ');
        let wanted = words.next().unwrap();
        let pairs: Vec<_> = words.map(|pair| pair.replacen('=', "=\"", 1) + "\"").collect();
        let selected = |name, labels: &str| name == wanted && pairs.iter().all(|pair| labels.contains(pair));
        self.series().filter(|(name, labels, _)| selected(*name, labels)).map(|it| it.2).reduce(|a, b| a + b)
    }

    #[track_caller]
    pub fn sum(&self, selector: &str) -> f64 {
        self.find(selector).unwrap_or_else(|| panic!("{selector} is missing from:\n{}", self.0))
    }

    /// Each metric, with its type.
    pub fn families(&self) -> BTreeSet<(&str, &str)> {
        self.0.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' ')).collect()
    }
}
