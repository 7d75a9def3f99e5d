//! Reads a call's parameters. Reading one takes it away, so whatever is left over is what is not modelled.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::Service;
use crate::error::{ApiError, Result};

const TOKEN_PREFIX: &str = "after ";

/// The token for the page that follows the item with this key.
pub(super) fn token_after(key: &str) -> String {
    BASE64.encode(format!("{TOKEN_PREFIX}{key}"))
}

pub(super) struct Form {
    service: Service,
    unread: RefCell<BTreeMap<String, String>>,
    page_cap: Option<usize>,
}

impl Form {
    pub fn new(service: Service, params: BTreeMap<String, String>, page_cap: Option<usize>) -> Self {
        Self { service, unread: RefCell::new(params), page_cap }
    }

    pub fn input(&self) -> Input<'_> {
        Input { form: self, path: String::new() }
    }
}

/// The parameters under one name, or all of them.
pub(super) struct Input<'a> {
    form: &'a Form,
    path: String,
}

impl<'a> Input<'a> {
    fn key(&self, name: &str) -> String {
        if self.path.is_empty() { name.into() } else { format!("{}.{name}", self.path) }
    }

    /// The service's error for a bad value.
    pub fn invalid(&self, name: &str, problem: impl Display) -> ApiError {
        let code = match self.form.service {
            Service::Elb | Service::AutoScaling => "ValidationError",
            Service::Ec2 => "InvalidParameterValue",
            Service::Acm => "ValidationException",
            Service::Ecr => "InvalidParameterException",
            Service::Waf => "WAFInvalidParameterException",
            Service::Route53 => "InvalidInput",
        };
        ApiError::new(code, format!("{}: {problem}", self.key(name)))
    }

    pub fn missing(&self, name: &str) -> ApiError {
        let error = self.invalid(name, "a value is required");
        if self.form.service == Service::Ec2 { ApiError::new("MissingParameter", error.message) } else { error }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.form.unread.borrow_mut().remove(&self.key(name))
    }

    /// Like [`Self::text`], but it stays unread.
    pub fn peek(&self, name: &str) -> Option<String> {
        self.form.unread.borrow().get(&self.key(name)).cloned()
    }

    /// Whether the parameter is given. It stays unread.
    pub fn has(&self, name: &str) -> bool {
        self.form.unread.borrow().contains_key(&self.key(name))
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.text(name).filter(|text| !text.is_empty()).ok_or_else(|| self.missing(name))
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|text| text.parse().map_err(|error| self.invalid(name, error))).transpose()
    }

    pub fn number<T: FromStr + PartialOrd + Display>(&self, name: &str, range: RangeInclusive<T>) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match text.parse() {
            Ok(number) if range.contains(&number) => Ok(Some(number)),
            _ => Err(self.invalid(name, format!("'{text}' is not from {} to {}", range.start(), range.end()))),
        }
    }

    pub fn one_of(&self, name: &str, allowed: &[&str]) -> Result<Option<String>> {
        match self.text(name) {
            Some(text) if !allowed.contains(&text.as_str()) => {
                Err(self.invalid(name, format!("'{text}' is not one of {}", allowed.join(", "))))
            }
            text => Ok(text),
        }
    }

    /// Refuses values that AWS has but the simulator lacks. The parameter stays unread.
    pub fn lacks(&self, name: &str, values: &[&str]) -> Result<()> {
        match self.form.unread.borrow().get(&self.key(name)) {
            Some(value) if values.contains(&value.as_str()) => Err(ApiError::not_simulated(format!("{name} {value}"))),
            _ => Ok(()),
        }
    }

    /// A structure, if any of its members is given.
    pub fn nested(&self, name: &str) -> Option<Input<'a>> {
        let path = self.key(name);
        let prefix = format!("{path}.");
        let unread = self.form.unread.borrow();
        let given = unread.range(prefix.clone()..).next().is_some_and(|(key, _)| key.starts_with(&prefix));
        given.then_some(Input { form: self.form, path })
    }

    fn item_names(&self, name: &str) -> impl Iterator<Item = String> {
        // An empty list is sent as its bare name.
        let mut unread = self.form.unread.borrow_mut();
        if unread.get(&self.key(name)).is_some_and(String::is_empty) {
            unread.remove(&self.key(name));
        }
        let infix = if matches!(self.form.service, Service::Elb | Service::AutoScaling) { ".member" } else { "" };
        (1..).map(move |n| format!("{name}{infix}.{n}"))
    }

    /// A list of structures.
    pub fn items(&self, name: &str) -> Vec<Input<'a>> {
        self.item_names(name).map_while(|item| self.nested(&item)).collect()
    }

    /// A list of strings.
    pub fn texts(&self, name: &str) -> Vec<String> {
        self.item_names(name).map_while(|item| self.text(&item)).collect()
    }

    /// A map of strings.
    pub fn entries(&self, name: &str) -> Result<BTreeMap<String, String>> {
        let entries = (1..).map_while(|n| self.nested(&format!("{name}.entry.{n}")));
        entries.map(|entry| Ok((entry.required("key")?, entry.text("value").unwrap_or_default()))).collect()
    }

    /// A list of values of an enum.
    pub fn all_parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Vec<T>> {
        self.texts(name).iter().map(|text| text.parse().map_err(|error| self.invalid(name, error))).collect()
    }

    /// Refuses any parameter that has not been read. A write calls this before it changes anything.
    pub fn finish(&self) -> Result<()> {
        match self.form.unread.borrow().keys().next() {
            Some(name) => Err(ApiError::not_simulated(format!("the parameter {name}"))),
            None => Ok(()),
        }
    }

    /// The size of a page, which a fault may lower.
    pub fn capped(&self, size: usize) -> usize {
        self.form.page_cap.map_or(size, |cap| cap.min(size))
    }

    /// One page of `items` in the order of `key`, and the token for the next.
    /// A token holds the last key, so a change between pages does not shift the rest.
    pub fn page<T>(
        &self,
        token_name: &str,
        size: usize,
        items: impl IntoIterator<Item = T>,
        key: impl Fn(&T) -> String,
    ) -> Result<(Vec<T>, Option<String>)> {
        let after = self.text(token_name).map(|token| self.read_token(token_name, &token)).transpose()?;
        let keyed = items.into_iter().map(|item| (key(&item), item));
        let mut rest: Vec<_> = keyed.filter(|(key, _)| after.as_ref().is_none_or(|after| key > after)).collect();
        rest.sort_by(|a, b| a.0.cmp(&b.0));
        let size = self.capped(size);
        let next = (rest.len() > size).then(|| token_after(&rest[size - 1].0));
        Ok((rest.into_iter().take(size).map(|(_, item)| item).collect(), next))
    }

    fn read_token(&self, name: &str, token: &str) -> Result<String> {
        let text = BASE64.decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let key = text.as_deref().and_then(|text| text.strip_prefix(TOKEN_PREFIX));
        key.map(str::to_owned).ok_or_else(|| match self.form.service {
            Service::AutoScaling => ApiError::new("InvalidNextToken", "the token is not valid"),
            _ => self.invalid(name, "the token is not valid"),
        })
    }
}
