//! One change to one item, described apart from how it is sent.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use consort_domain::error::Result;
use consort_domain::time::SECOND;
use consort_protocol::Millis;
use serde::{Deserialize, Serialize};

pub(crate) type Item = HashMap<String, AttributeValue>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub pk: String,
    pub sk: String,
}

impl Key {
    pub fn new(pk: impl Into<String>, sk: impl Into<String>) -> Self {
        Self { pk: pk.into(), sk: sk.into() }
    }

    pub(crate) fn item(&self) -> Item {
        [("pk", &self.pk), ("sk", &self.sk)]
            .map(|(name, value)| (name.into(), AttributeValue::S(value.clone())))
            .into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Written {
    Yes,
    /// A condition did not hold, and nothing was changed.
    Refused,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Put(Item),
    Update(String),
    Delete,
    Check,
}

/// In expressions, `#word` stands for the attribute `word`.
#[derive(Clone, Debug)]
pub struct Write {
    pub(crate) key: Key,
    pub(crate) action: Action,
    pub(crate) condition: Option<String>,
    values: Item,
    aliases: HashMap<String, String>,
}

impl Write {
    fn new(key: Key, action: Action) -> Self {
        Self { key, action, condition: None, values: Item::new(), aliases: HashMap::new() }
    }

    pub fn put(key: Key, row: &impl Serialize) -> Result<Self> {
        let mut item: Item = serde_dynamo::to_item(row)?;
        // An absent attribute can be tested for in a condition, and costs nothing.
        item.retain(|_, value| !value.is_null());
        item.extend(key.item());
        Ok(Self::new(key, Action::Put(item)))
    }

    pub fn update(key: Key, expression: impl Into<String>) -> Self {
        Self::new(key, Action::Update(expression.into()))
    }

    pub fn delete(key: Key) -> Self {
        Self::new(key, Action::Delete)
    }

    /// Only a condition, for a transaction.
    pub fn check(key: Key, condition: &str) -> Self {
        Self::new(key, Action::Check).when(condition)
    }

    pub fn when(self, condition: impl Into<String>) -> Self {
        Self { condition: Some(condition.into()), ..self }
    }

    pub fn if_absent(self) -> Self {
        self.when("attribute_not_exists(pk)")
    }

    pub fn if_present(self) -> Self {
        self.when("attribute_exists(pk)")
    }

    pub fn text(self, name: &str, value: impl Into<String>) -> Self {
        self.value(name, AttributeValue::S(value.into()))
    }

    pub fn number(self, name: &str, value: impl Into<i128>) -> Self {
        self.value(name, AttributeValue::N(value.into().to_string()))
    }

    pub fn any(self, name: &str, value: &impl Serialize) -> Result<Self> {
        Ok(self.value(name, serde_dynamo::to_attribute_value(value)?))
    }

    pub(crate) fn value(mut self, name: &str, value: AttributeValue) -> Self {
        self.values.insert(name.to_owned(), value);
        self
    }

    /// Lets `#placeholder` stand for an attribute whose name is not a plain word.
    pub(crate) fn alias(mut self, placeholder: &str, attribute: String) -> Self {
        self.aliases.insert(placeholder.to_owned(), attribute);
        self
    }

    /// Adds an attribute to a put.
    pub(crate) fn with(mut self, name: &str, value: AttributeValue) -> Self {
        if let Action::Put(item) = &mut self.action {
            item.insert(name.to_owned(), value);
        }
        self
    }

    /// Lets DynamoDB remove a put's item some time after `at`. It stays readable until then.
    pub fn expiring(self, at: Millis) -> Self {
        self.with("expires", AttributeValue::N((at / SECOND).to_string()))
    }

    /// DynamoDB refuses an empty map, so none is `None`.
    pub(crate) fn values(&self) -> Option<Item> {
        (!self.values.is_empty()).then(|| self.values.clone())
    }

    pub(crate) fn names(&self) -> Option<HashMap<String, String>> {
        let update =
            if let Action::Update(expression) = &self.action { Some(expression) } else { None };
        let words =
            update.into_iter().chain(&self.condition).flat_map(|text| text.split('#').skip(1));
        let names: HashMap<_, _> = words
            .filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric()).next())
            .map(|word| {
                (format!("#{word}"), self.aliases.get(word).map_or(word, String::as_str).to_owned())
            })
            .collect();
        (!names.is_empty()).then_some(names)
    }
}
