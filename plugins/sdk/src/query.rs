//! Label queries. They are built from values, never from selector text, so no label can change
//! their meaning.

use crate::StringMap;

/// What one label must satisfy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LabelTest {
    /// Present, with one of these values.
    OneOf(Vec<String>),
    /// Absent, or with none of these values.
    NoneOf(Vec<String>),
    /// Present, with any value.
    Present,
    /// Absent.
    Absent,
}

/// Which objects of a kind to find or count. The narrower it is, the fewer changes call the plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    /// The one namespace to look in, if any.
    pub namespace: Option<String>,
    /// Label keys with their tests, all of which must pass.
    pub labels: Vec<(String, LabelTest)>,
}

impl Query {
    /// Objects in every namespace that the plugin may use, or of a cluster-scoped kind.
    pub fn everywhere() -> Self {
        Self { namespace: None, labels: Vec::new() }
    }

    /// Objects in one namespace.
    pub fn within(namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), labels: Vec::new() }
    }

    /// Requires a label to have this value.
    #[must_use]
    pub fn label(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.label_in(key, [value])
    }

    /// Requires each of these labels, as a `matchLabels` does.
    #[must_use]
    pub fn match_labels(self, labels: &StringMap) -> Self {
        labels.iter().fold(self, |query, (key, value)| query.label(key, value))
    }

    /// Requires a label to have one of these values.
    #[must_use]
    pub fn label_in(
        self,
        key: impl Into<String>,
        values: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        self.require(key, LabelTest::OneOf(values.into_iter().map(Into::into).collect()))
    }

    /// Requires a label to be absent or to have none of these values.
    #[must_use]
    pub fn label_not_in(
        self,
        key: impl Into<String>,
        values: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        self.require(key, LabelTest::NoneOf(values.into_iter().map(Into::into).collect()))
    }

    /// Requires a label to be present.
    #[must_use]
    pub fn has_label(self, key: impl Into<String>) -> Self {
        self.require(key, LabelTest::Present)
    }

    /// Requires a label to be absent.
    #[must_use]
    pub fn lacks_label(self, key: impl Into<String>) -> Self {
        self.require(key, LabelTest::Absent)
    }

    fn require(mut self, key: impl Into<String>, test: LabelTest) -> Self {
        self.labels.push((key.into(), test));
        self
    }

    /// Whether these labels pass every test.
    pub fn matches(&self, labels: &StringMap) -> bool {
        self.labels.iter().all(|(key, test)| match (test, labels.get(key)) {
            (LabelTest::OneOf(values), Some(value)) => values.contains(value),
            (LabelTest::NoneOf(values), Some(value)) => !values.contains(value),
            (LabelTest::OneOf(_) | LabelTest::Present, value) => value.is_some(),
            (LabelTest::NoneOf(_) | LabelTest::Absent, value) => value.is_none(),
        })
    }
}
